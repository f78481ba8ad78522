#include "format/typed_record.h"

enum record_kind typed_record_decode_other(const struct events *events, struct record record,
                                           struct typed_record *typed)
{
    if (record.type >= RECORD_ATTR || !record_type_name(record.type)) {
        typed->side_band = (struct side_band){.type = record.type, .cpu = NO_CPU};
        return KIND_OTHER;
    }
    if (!side_band_parse(events, &record, &typed->side_band)) {
        typed->side_band = (struct side_band){.cpu = NO_CPU};
        return KIND_DAMAGED_SIDE_BAND;
    }
    if (record.type != PERF_RECORD_SWITCH && record.type != PERF_RECORD_SWITCH_CPU_WIDE)
        return KIND_SIDE_BAND;
    typed->context_switch = context_switch_from_record(&typed->side_band);
    return KIND_SWITCH;
}
