/* Parses the value of `report --fields`. */
#include "view/profile/report.h"

#include "base/text.h"

static const char *const value_names[FIRST_KEY_COLUMN] = {[COLUMN_CHILDREN] = "overhead_children",
                                                          [COLUMN_SELF] = "overhead",
                                                          [COLUMN_SAMPLES] = "sample",
                                                          [COLUMN_PERIOD] = "period"};

bool report_fields_have(const struct report_fields *fields, unsigned column)
{
    for (size_t i = 0; i < fields->count; i++)
        if (fields->columns[i] == column)
            return true;
    return false;
}

static void add_column(struct report_fields *fields, unsigned column)
{
    if (!report_fields_have(fields, column))
        fields->columns[fields->count++] = column;
}

static void add_key(struct report_fields *fields, struct sort_order *order, enum sort_key key)
{
    if (!sort_order_has(order, key))
        add_column(fields, FIRST_KEY_COLUMN + (unsigned)order->count);
    sort_order_add(order, key);
}

static bool add_field(const char *name, struct report_fields *fields, struct sort_order *order,
                      struct error *error)
{
    int value = TEXT_INDEX(name, value_names);
    struct sort_order named;
    if (value >= 0)
        add_column(fields, (unsigned)value);
    else if (sort_order_parse(name, &named, &(struct error){0}))
        add_key(fields, order, named.keys[0]);
    else
        return FAIL_USAGE(
            error, "--fields: \"%s\" is not overhead, overhead_children, sample, period or a key of --sort",
            name);
    return true;
}

bool report_fields_parse(const char *text, struct report_options *options, struct error *error)
{
    bool adds = *text == '+';
    CLEANUP(text_list_free) text_list names = {0};
    text_split(text + adds, ", ", &names);
    struct sort_order order = adds ? options->order : (struct sort_order){0};
    struct report_fields fields = {0};
    vector_each(name, &names)
        if (!add_field(*name, &fields, &order, error))
            return false;
    for (size_t i = 0; i < options->order.count; i++)
        add_key(&fields, &order, options->order.keys[i]);
    order.is_chronological =
        order.count && order.keys[0] == SORT_TIME &&
        (options->order.is_chronological || (!adds && fields.columns[0] == FIRST_KEY_COLUMN));
    options->order = order;
    options->show_samples |= report_fields_have(&fields, COLUMN_SAMPLES);
    options->show_period |= report_fields_have(&fields, COLUMN_PERIOD);
    options->fields = adds ? (struct report_fields){0} : fields;
    return names.count || FAIL_USAGE(error, "--fields needs at least one field");
}
