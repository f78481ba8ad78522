#include "live/this_system.h"

#include "kernel/events/event_open.h"
#include "kernel/name_sources.h"

const struct local_system this_system = {
    .read_event_clock = event_clock_read,
    .process_root = process_root_path,
    .process_executable = process_executable_path,
    .process_mapped_file = process_mapped_file_path,
    .open_process_memory = process_open_memory,
    .process_identity = process_identity,
    .process_shares_perf_map = process_shares_perf_map,
    .process_start_time = process_start_time,
    .read_process_memory = process_read_memory,
    .own_mapping_has_inode = own_mapping_has_inode,
    .open_kernel_symbols = running_kernel_open_symbols,
    .open_kernel_memory = running_kernel_open_memory,
    .read_kernel_notes = running_kernel_read_notes,
    .boot_id = running_kernel_boot_id,
};
