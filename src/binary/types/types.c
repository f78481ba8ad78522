#include "binary/types/types.h"

#include "base/cursor.h"
#include "base/intern.h"
#include "base/sort.h"
#include "base/text.h"

#include <dwarf.h>

/* Limits against damaged DWARF. */
enum { DEEPEST_TYPE = 64, MOST_DIMENSIONS = 16 };
#define LARGEST_TYPE (1ULL << 40)

static struct type *read_type(struct type_table *table, Dwarf_Die entry, unsigned depth);

bool type_table_open(struct type_table *table, struct binary *binary)
{
    *table = (struct type_table){.binary = binary, .info = binary_full_debug_info(binary)};
    table->handle = table->info ? dwarf_handle_borrow(debug_info_source(table->info)) : NULL;
    return table->handle && table->handle->dwarf;
}

void type_table_close(struct type_table *table)
{
    if (table->handle)
        dwarf_handle_return(&table->handle);
    map_free(&table->by_entry);
    map_free(&table->definitions);
    map_free(&table->scanned_units);
    vector_free(&table->variables);
    arena_free(&table->arena);
}

static bool follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, name, &attribute), target);
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : fallback;
}

static struct type *read_type_of(struct type_table *table, Dwarf_Die *entry, unsigned depth)
{
    Dwarf_Die type;
    return follow(entry, DW_AT_type, &type) ? read_type(table, type, depth + 1) : NULL;
}

struct type *type_of_entry(struct type_table *table, Dwarf_Die *entry)
{
    return read_type_of(table, entry, 0);
}

struct type *type_target(struct type_table *table, struct type *type)
{
    if (!type->followed)
        type->target = type_of_entry(table, &type->entry);
    type->followed = true;
    return type->target;
}

static bool is_aggregate(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* 0 unless the variable is static. */
static uint64_t static_address(const struct type_table *table, Dwarf_Attribute *location)
{
    Dwarf_Attribute indexed;
    Dwarf_Block block;
    Dwarf_Op *operations;
    Dwarf_Addr address = 0;
    size_t count;
    /* Go writes this form in DWARF 4, where libdw refuses it. */
    if (dwarf_whatform(location) == DW_FORM_block1 && dwarf_formblock(location, &block) == 0 &&
        block.length == 1 + sizeof address && *block.data == DW_OP_addr)
        return load_u64(block.data + 1, binary_image(table->binary)->swapped);
    if (dwarf_whatform(location) == DW_FORM_sec_offset ||
        dwarf_getlocation(location, &operations, &count) != 0 || count != 1)
        return 0;
    if ((operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index) &&
        dwarf_getlocation_attr(location, operations, &indexed) == 0)
        dwarf_formaddr(&indexed, &address);
    return operations->atom == DW_OP_addr ? operations->number : address;
}

static void note_variable(struct type_table *table, Dwarf_Die *entry)
{
    Dwarf_Attribute location;
    uint64_t address = dwarf_attr(entry, DW_AT_location, &location) ? static_address(table, &location) : 0;
    if (address && dwarf_diename(entry))
        vector_push(
            &table->variables,
            (struct static_variable){.address = address, .name = dwarf_diename(entry), .entry = *entry});
}

/* Remembers a type's definition by name. If different types share the name, the entry is cleared. */
static void note_definition(struct type_table *table, Dwarf_Die *entry)
{
    const char *name = dwarf_diename(entry);
    if (!name || dwarf_bytesize(entry) <= 0)
        return;
    struct digest key = digest_of(name, strlen(name));
    struct map_entry *known = map_put(&table->definitions, key.low, key.high);
    Dwarf_Die *first = known->pointer = known->pointer ?: arena_copy(&table->arena, entry, sizeof *entry);
    if (first->addr && (dwarf_bytesize(first) != dwarf_bytesize(entry) ||
                        number_of(first, DW_AT_decl_line, 0) != number_of(entry, DW_AT_decl_line, 0)))
        first->addr = NULL;
}

static void scan(struct type_table *table, Dwarf_Die *parent, bool into_functions, unsigned depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_TYPE || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_variable)
            note_variable(table, &entry);
        else if (is_aggregate(tag) && !into_functions)
            note_definition(table, &entry);
        else if (tag == DW_TAG_namespace ||
                 (into_functions && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)))
            scan(table, &entry, into_functions, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

void type_table_scan_unit(struct type_table *table, Dwarf_Die *entry)
{
    Dwarf_Die root;
    if (!dwarf_diecu(entry, &root, NULL, NULL) ||
        map_put(&table->scanned_units, (uintptr_t)root.addr, 0)->value++)
        return;
    scan(table, &root, true, 0);
    vector_sort_by_key(&table->variables, address);
}

static void scan_all_units(struct type_table *table)
{
    if (table->scanned_all)
        return;
    table->scanned_all = true;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(table->handle->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        if (!root.addr)
            continue;
        root = debug_info_unit_root(&root);
        scan(table, &root, false, 0);
    }
    vector_sort_by_key(&table->variables, address);
}

static struct typed_variable known_variable_at(struct type_table *table, uint64_t address)
{
    const struct static_variable *found = vector_floor(&table->variables, address, address);
    if (!found)
        return (struct typed_variable){0};
    struct static_variable variable = *found;
    struct type *type = type_of_entry(table, &variable.entry);
    bool covers = type && address - variable.address < type->size;
    return (struct typed_variable){
        .address = variable.address, .name = variable.name, .type = covers ? type : NULL};
}

struct typed_variable type_table_variable_at(struct type_table *table, uint64_t address)
{
    struct typed_variable variable = known_variable_at(table, address);
    if (variable.type || table->scanned_all || !binary_variable_at(table->binary, address))
        return variable;
    scan_all_units(table);
    return known_variable_at(table, address);
}

Dwarf_Die type_table_variable_entry(const struct type_table *table, const char *name)
{
    vector_each(variable, &table->variables)
        if (variable->name == name)
            return variable->entry;
    return (Dwarf_Die){0};
}

/* A unit may only declare a type that another defines. */
static void find_definition(struct type_table *table, Dwarf_Die *entry)
{
    const char *name = dwarf_diename(entry);
    if (follow(entry, DW_AT_signature, entry) || !name || !dwarf_hasattr(entry, DW_AT_declaration))
        return;
    scan_all_units(table);
    struct digest key = digest_of(name, strlen(name));
    const Dwarf_Die *definition = map_get_pointer(&table->definitions, key.low, key.high);
    if (definition && definition->addr)
        *entry = *definition;
}

/* Virtual base classes have no fixed place, and static members none at all. */
static bool place_member(Dwarf_Die *entry, struct member *member, bool swapped)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_attr(entry, DW_AT_data_member_location, &attribute)) {
        if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1 ||
            operations->atom != DW_OP_plus_uconst)
            return false;
        member->offset = operations->number;
    }
    member->size = member->type->size;
    member->bits = (uint32_t)number_of(entry, DW_AT_bit_size, 0);
    if (member->bits) {
        uint64_t unit = 8 * number_of(entry, DW_AT_byte_size, member->size),
                 from_top = number_of(entry, DW_AT_bit_offset, 0);
        uint64_t first =
            number_of(entry, DW_AT_data_bit_offset,
                      8 * member->offset + (swapped ? from_top : unit - from_top - member->bits));
        member->offset = first / 8;
        member->size = (first % 8 + member->bits + 7) / 8;
    }
    return member->offset < LARGEST_TYPE && !dwarf_hasattr(entry, DW_AT_declaration);
}

static bool is_reserved(const char *name)
{
    return name[0] == '_' && ((name[1] == '_' && name[2] > '9') || (name[1] >= 'A' && name[1] <= 'Z'));
}

static bool is_library(struct type *type)
{
    static const char *const of_rust[] = {"Atomic", "UnsafeCell<",  "Cell<",         "ArcInner<",
                                          "Mutex",  "MaybeUninit<", "ManuallyDrop<", "RwLock",
                                          "Align1", "Align2",       "Align4",        "Align8"};
    Dwarf_Die root;
    if (dwarf_diecu(&type->entry, &root, NULL, NULL) && dwarf_srclang(&root) == DW_LANG_Rust)
        for (size_t i = 0; i < COUNT_OF(of_rust); i++)
            if (text_after(type->name, of_rust[i]))
                return true;
    for (const struct member *member = type->members; member < type->members + type->member_count; member++)
        if (member->name ? !is_reserved(member->name)
                         : member->type->member_count && !member->type->is_library)
            return false;
    return type->member_count;
}

static int compare_members(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    return COMPARE(first->offset, second->offset);
}

/*
 * rustc describes the slice at the end of a struct, as in Arc<[T]>, as one element beyond the struct's size.
 */
static void widen_rust_slice(struct type_table *table, struct type *type, struct member *last)
{
    Dwarf_Die root;
    if (last->offset < type->size || !last->size || !dwarf_diecu(&type->entry, &root, NULL, NULL) ||
        dwarf_srclang(&root) != DW_LANG_Rust)
        return;
    struct type slice = {.kind = TYPE_ARRAY, .name = "", .element = last->type, .entry = last->entry};
    last->type = arena_copy(&table->arena, &slice, sizeof slice);
    last->size = 0;
}

static void read_members(struct type_table *table, struct type *type, unsigned depth)
{
    AUTO_VECTOR VECTOR(struct member) members = {0};
    bool has_data = false;
    Dwarf_Die entry;
    for (int end = dwarf_child(&type->entry, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        has_data |= tag == DW_TAG_variant_part; /* A Rust enum keeps its members there. */
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(&entry, DW_AT_declaration))
            continue;
        struct member member = {.name = dwarf_diename(&entry),
                                .type = read_type_of(table, &entry, depth),
                                .is_base = tag == DW_TAG_inheritance,
                                .entry = entry};
        has_data |= !member.type || !member.type->is_empty;
        bool is_empty_base = member.is_base && member.type && !member.type->member_count;
        if (member.type && !is_empty_base &&
            place_member(&entry, &member, binary_image(table->binary)->swapped))
            vector_push(&members, member);
    }
    vector_sort(&members, compare_members);
    if (members.count)
        widen_rust_slice(table, type, vector_last(&members));
    type->members =
        arena_copy(&table->arena, members.items ?: (void *)"", members.count * sizeof *members.items);
    type->member_count = (uint32_t)members.count;
    type->is_library = is_library(type);
    type->is_empty = type->size == 1 && !has_data;
}

static struct type *read_array(struct type_table *table, Dwarf_Die *array, unsigned depth)
{
    uint64_t counts[MOST_DIMENSIONS];
    size_t dimensions = 0;
    Dwarf_Die entry;
    for (int end = dwarf_child(array, &entry); !end && dimensions < MOST_DIMENSIONS;
         end = dwarf_siblingof(&entry, &entry))
        counts[dimensions++] =
            number_of(&entry, DW_AT_count, number_of(&entry, DW_AT_upper_bound, UINT64_MAX) + 1);
    struct type *type = read_type_of(table, array, depth);
    while (type && dimensions--) {
        if (!type->size || counts[dimensions] > LARGEST_TYPE / type->size)
            return NULL;
        struct type outer = {.kind = TYPE_ARRAY,
                             .name = "",
                             .size = counts[dimensions] * type->size,
                             .element = type,
                             .entry = *array};
        type = arena_copy(&table->arena, &outer, sizeof outer);
    }
    return type;
}

static struct type *read_bare_type(struct type_table *table, Dwarf_Die entry, const char *alias,
                                   unsigned depth)
{
    int tag = dwarf_tag(&entry);
    if (tag == DW_TAG_array_type)
        return read_array(table, &entry, depth);
    if (is_aggregate(tag))
        find_definition(table, &entry);
    struct type *type = ARENA_NEW(&table->arena, struct type);
    *type = (struct type){.kind = TYPE_SCALAR,
                          .name = dwarf_diename(&entry) ?: alias,
                          .size = MIN(number_of(&entry, DW_AT_byte_size, 0), LARGEST_TYPE),
                          .entry = entry};
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) {
        type->kind = TYPE_POINTER;
        type->name = dwarf_diename(&entry) ?: "";
        type->size = binary_image(table->binary)->wide ? 8 : 4;
    } else if (tag == DW_TAG_subroutine_type) {
        type->kind = TYPE_FUNCTION;
    } else if (is_aggregate(tag)) {
        type->kind = tag == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
        read_members(table, type, depth);
    }
    return type;
}

static bool only_decorates(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/*
 * While a type is being read, its entry holds a marker that reads as void. So damaged DWARF cannot make a
 * type contain itself.
 */
static struct type *read_type(struct type_table *table, Dwarf_Die entry, unsigned depth)
{
    const char *alias = "";
    for (; depth < DEEPEST_TYPE && only_decorates(dwarf_tag(&entry)); depth++) {
        alias = dwarf_diename(&entry) ?: alias;
        if (!follow(&entry, DW_AT_type, &entry))
            return NULL;
    }
    if (depth >= DEEPEST_TYPE)
        return NULL;
    void *known = map_get_pointer(&table->by_entry, (uintptr_t)entry.addr, 0);
    if (known)
        return known == table ? NULL : known;
    map_put(&table->by_entry, (uintptr_t)entry.addr, 0)->pointer = table;
    struct type *type = read_bare_type(table, entry, alias, depth);
    if (type)
        map_put(&table->by_entry, (uintptr_t)entry.addr, 0)->pointer = type;
    return type;
}
