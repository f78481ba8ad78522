/*
 * Reads a DWARF package (.dwp), into which dwp or rustc has gathered a program's .dwo files. libdw reads
 * packages only from 0.191 on, and only beside a file that it has opened by name. So each unit's parts of the
 * package's sections are given to libdw as a .dwo file of their own, with the addresses from the program's
 * skeleton unit.
 */
#pragma once

#include "binary/dwarf_source.h"

struct dwarf_package;
struct packaged_unit;

/* Takes ownership of `file`, and returns NULL if that is NULL or no package. */
struct dwarf_package *dwarf_package_open(struct elf_image *file);
void dwarf_package_close(struct dwarf_package *package);

/*
 * Opens the unit that `skeleton` stands for, or returns NULL if the package has none with its id. The package
 * and the skeleton's dwarf_source must outlive the unit. Only one thread at a time may use a unit.
 */
struct packaged_unit *packaged_unit_open(const struct dwarf_package *package, Dwarf_Die *skeleton);
void packaged_unit_close(struct packaged_unit *unit);
Dwarf_Die packaged_unit_root(const struct packaged_unit *unit);

typedef void range_visitor(void *context, uint64_t start, uint64_t end);
/* Visits the code of one of the unit's DIEs. dwarf_ranges cannot, since it does not know the skeleton. */
void packaged_unit_visit_ranges(const struct packaged_unit *unit, Dwarf_Die *entry, range_visitor *visit,
                                void *context);
