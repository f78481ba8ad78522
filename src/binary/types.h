/* The types and static variables in one file's DWARF, each read on first use. It is not thread-safe. */
#pragma once

#include "base/map.h"
#include "binary/binary.h"

enum type_kind { TYPE_SCALAR, TYPE_POINTER, TYPE_ARRAY, TYPE_STRUCT, TYPE_UNION, TYPE_FUNCTION };

struct member {
    const char *name; /* NULL for a base class, or an anonymous struct or union */
    struct type *type;
    uint64_t offset, size; /* for a bit-field, the bytes that it overlaps */
    uint32_t bits;         /* 0 unless it is a bit-field */
    bool is_base;
    Dwarf_Die entry;
};

/*
 * A type, with qualifiers and typedefs removed. A NULL pointer stands for void, or for a type that could not
 * be read.
 */
struct type {
    enum type_kind kind;
    const char *name;     /* never NULL; "" if it has none */
    uint64_t size;        /* 0 if unknown, as for a flexible array */
    struct type *element; /* of an array */
    struct member *members;
    uint32_t member_count;
    bool is_library; /* Its members are implementation details, as those of std::atomic are. */
    bool is_empty;   /* A C++ class without data. Its one byte may overlap other members. */
    Dwarf_Die entry; /* For an array, that of all its dimensions. */
    /* The rest is private to type_target. Targets are read lazily, because types can refer to each other. */
    bool followed;
    struct type *target;
};

struct static_variable {
    uint64_t address;
    const char *name;
    Dwarf_Die entry;
};

struct type_table {
    struct binary *binary;
    struct debug_info *info;
    struct dwarf_handle *handle;
    struct map by_entry, definitions, scanned_units;
    VECTOR(struct static_variable) variables;
    bool scanned_all;
    struct arena arena;
};

/* False if the binary has no DWARF. Close the table either way. */
bool type_table_open(struct type_table *table, struct binary *binary);
void type_table_close(struct type_table *table);

/* The type of a variable, or the result of a function. */
struct type *type_of_entry(struct type_table *table, Dwarf_Die *entry);
/* What a pointer points to, or a function returns. */
struct type *type_target(struct type_table *table, struct type *type);

struct typed_variable {
    uint64_t address;
    const char *name;
    struct type *type; /* NULL if there is none */
};

/* Adds the static variables inside the functions of this entry's compilation unit. */
void type_table_scan_unit(struct type_table *table, Dwarf_Die *entry);
struct typed_variable type_table_variable_at(struct type_table *table, uint64_t address);
/* The entry of a static variable. `name` is the very pointer that type_table_variable_at gave. */
Dwarf_Die type_table_variable_entry(const struct type_table *table, const char *name);
