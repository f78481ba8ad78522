#include "binary/types/locals.h"

#include "binary/instruction.h"
#include "binary/types/members.h"

#include <dwarf.h>

/* A limit on the nesting of scopes, against damaged DWARF. */
enum { DEEPEST_SCOPE = 128 };

struct reading {
    struct locals *locals;
    struct type_table *table;
    uint64_t entry_address;
    uint8_t frame_base;
};

static bool register_among(const Dwarf_Op *operation, unsigned first, uint8_t *number)
{
    *number = (uint8_t)(operation->atom - first);
    return operation->atom >= first && *number < GENERAL_REGISTERS;
}

/*
 * DW_OP_entry_value describes a pointer that is no longer in any register, but says which one held it on
 * entry.
 */
static bool is_entry_value(Dwarf_Attribute *location, Dwarf_Op *operation, uint8_t *number)
{
    Dwarf_Attribute inner;
    Dwarf_Op *operations;
    size_t count;
    return (operation->atom == DW_OP_entry_value || operation->atom == DW_OP_GNU_entry_value) &&
           dwarf_getlocation_attr(location, operation, &inner) == 0 &&
           dwarf_getlocation(&inner, &operations, &count) == 0 && count == 1 &&
           register_among(operations, DW_OP_reg0, number);
}

/* Adds the location of the part at `part_offset` of a variable. `local` has the variable's range and type. */
static void add_part(struct reading *reading, struct local local, Dwarf_Attribute *location,
                     Dwarf_Op *operations, size_t count, uint64_t part_offset, bool is_whole)
{
    bool is_value = count == 2 && operations[1].atom == DW_OP_stack_value;
    struct type *pointer = type_pointer_at(local.type, part_offset);
    if (count == 1 &&
        (operations->atom == DW_OP_fbreg || register_among(operations, DW_OP_breg0, &local.base))) {
        local.base = operations->atom == DW_OP_fbreg ? reading->frame_base : local.base;
        local.offset = (int64_t)operations->number;
        local.in_memory = true;
        local.type = is_whole ? local.type : pointer;
    } else if (is_value && register_among(operations, DW_OP_breg0, &local.base)) {
        local.offset = (int64_t)-operations->number;
    } else if (is_value && is_entry_value(location, operations, &local.base)) {
        local.start = reading->entry_address;
        local.end = local.start + 1;
    } else if (count != 1 || !register_among(operations, DW_OP_reg0, &local.base)) {
        return;
    }
    if (!local.in_memory)
        local.type = pointer ? type_target(reading->table, pointer) : NULL;
    /* If a pointer to a scalar is given as a register plus an offset, the register may point to some other
     * object. So that location is not used. */
    bool is_mere_neighbour = !local.in_memory && local.offset && local.type && !local.type->member_count;
    if (local.type && local.base != NO_REGISTER && !is_mere_neighbour)
        vector_push(&reading->locals->list, local);
}

static void add_parts(struct reading *reading, struct local local, Dwarf_Attribute *location,
                      Dwarf_Op *operations, size_t count)
{
    size_t first = 0;
    uint64_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        if (operations[i].atom != DW_OP_piece)
            continue;
        if (operations[i].number == 8)
            add_part(reading, local, location, operations + first, i - first, offset, false);
        offset += operations[i].number;
        first = i + 1;
    }
    if (!first)
        add_part(reading, local, location, operations, count, 0, true);
}

static void read_variable(struct reading *reading, Dwarf_Die *variable, Dwarf_Die *scope)
{
    Dwarf_Attribute location;
    struct local local = {0};
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        !(local.type = type_of_entry(reading->table, variable)))
        return;
    Dwarf_Addr base, scope_base;
    Dwarf_Op *operations;
    size_t count;
    for (ptrdiff_t at = 0; (at = dwarf_getlocations(&location, at, &base, &local.start, &local.end,
                                                    &operations, &count)) > 0;) {
        if (local.end != (Dwarf_Addr)-1) {
            add_parts(reading, local, &location, operations, count);
            continue;
        }
        for (ptrdiff_t range = 0;
             (range = dwarf_ranges(scope, range, &scope_base, &local.start, &local.end)) > 0;)
            add_parts(reading, local, &location, operations, count);
    }
}

static void read_call(struct reading *reading, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    Dwarf_Die callee;
    bool is_standard = dwarf_tag(call) == DW_TAG_call_site;
    if (dwarf_formaddr(dwarf_attr(call, is_standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute),
                       &address) != 0 ||
        !dwarf_formref_die(
            dwarf_attr(call, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin, &attribute), &callee))
        return;
    struct type *result = type_of_entry(reading->table, &callee);
    if (result)
        map_put(&reading->locals->results, address, 0)->pointer = result;
}

static void read_scope(struct reading *reading, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_SCOPE || dwarf_child(scope, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            read_variable(reading, &entry, scope);
        else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            read_call(reading, &entry);
        else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block)
            read_scope(reading, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static uint8_t frame_base_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    uint8_t number;
    if (!dwarf_attr(function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1)
        return NO_REGISTER;
    if (operations->atom == DW_OP_call_frame_cfa)
        return BASE_CALL_FRAME;
    return register_among(operations, DW_OP_reg0, &number) ? number : NO_REGISTER;
}

void locals_read(struct locals *locals, struct type_table *table, Dwarf_Die *function, uint64_t entry_address)
{
    read_scope(&(struct reading){.locals = locals,
                                 .table = table,
                                 .entry_address = entry_address,
                                 .frame_base = frame_base_of(function)},
               function, 0);
}

void locals_free(struct locals *locals)
{
    vector_free(&locals->list);
    map_free(&locals->results);
}
