/* Reads the types and static variables in one file's DWARF, each on first use. It is not thread-safe. */
#pragma once

#include "base/map.h"
#include "binary/binary.h"

enum type_kind { TYPE_SCALAR, TYPE_POINTER, TYPE_ARRAY, TYPE_STRUCT, TYPE_UNION, TYPE_FUNCTION };

/* A data member or a base class of a struct, class or union. */
struct member {
    const char *name; /* NULL for a base class, or an anonymous struct or union. */
    struct type *type;
    /* Both are in bytes. For a bit-field, they cover the bytes that it overlaps. */
    uint64_t offset, size;
    uint32_t bits;   /* The width of a bit-field, or 0 for any other member. */
    bool is_base;    /* It is a C++ base class. */
    Dwarf_Die entry; /* The DWARF entry that declares the member. */
};

/*
 * A type, with qualifiers and typedefs removed. A NULL pointer stands for void, or for a type that could not
 * be read.
 */
struct type {
    enum type_kind kind;
    const char *name;       /* It is never NULL, and is "" for an unnamed type. */
    uint64_t size;          /* The size in bytes, or 0 if it is unknown, as for a flexible array. */
    struct type *element;   /* The type of an array's elements. */
    struct member *members; /* The members of a struct or union. */
    uint32_t member_count;
    bool is_library; /* Its members are implementation details, as those of std::atomic are. */
    bool is_empty;   /* A C++ class without data. Its one byte may overlap other members. */
    Dwarf_Die entry; /* Its DWARF entry. All dimensions of an array share one entry. */
    /* The rest is private to type_target. Targets are read lazily, because types can refer to each other. */
    bool followed; /* `target` has been read. */
    struct type *target;
};

struct static_variable {
    uint64_t address; /* Its link-time address. */
    const char *name;
    Dwarf_Die entry; /* The DWARF entry that defines the variable. */
};

struct type_table {
    struct binary *binary;
    struct debug_info *info;
    struct dwarf_handle *handle; /* The libdw handle that the table has borrowed from `info`. */
    /*
     * `by_entry` maps a DWARF entry to the type that was read from it. `definitions` finds the entry that
     * defines a type, for units that only declare it. `scanned_units` is the set of units that
     * type_table_scan_unit has searched.
     */
    struct map by_entry, definitions, scanned_units;
    VECTOR(struct static_variable) variables; /* Those found so far, sorted by address. */
    bool scanned_all;   /* All units have been searched for variables and definitions. */
    struct arena arena; /* This owns the types and their members. */
};

/* Returns false if the binary has no DWARF. Close the table either way. */
bool type_table_open(struct type_table *table, struct binary *binary);
void type_table_close(struct type_table *table);

/* Returns the type of a variable's entry, or the result type of a function's. */
struct type *type_of_entry(struct type_table *table, Dwarf_Die *entry);
/* Returns the type that a pointer points to, or that a function returns. */
struct type *type_target(struct type_table *table, struct type *type);

struct typed_variable {
    uint64_t address;
    const char *name;
    struct type *type; /* NULL if no variable with a known type was found. */
};

/* Adds the static variables inside the functions of this entry's compilation unit. */
void type_table_scan_unit(struct type_table *table, Dwarf_Die *entry);
/* Finds the static variable that contains a link-time address. The first miss may search all units. */
struct typed_variable type_table_variable_at(struct type_table *table, uint64_t address);
/* Returns a static variable's entry. `name` must be the same pointer that type_table_variable_at returned. */
Dwarf_Die type_table_variable_entry(const struct type_table *table, const char *name);
