#include "view/export/quoted_names.h"

#include "view/export/folded.h"
#include "view/output/json.h"

struct quoted_names quoted_names_of(const struct profile *profile, bool folded)
{
    struct quoted_names names = {0};
    AUTO_OUTPUT struct output name = {0};
    vector_each(frame, &profile->frames) {
        name.size = 0;
        if (folded)
            output_folded_name(&name, frame->name);
        else
            output_text(&name, frame->name);
        vector_push(&names.starts, names.text.size);
        output_json_string(&names.text, name.data, name.size);
    }
    vector_push(&names.starts, names.text.size);
    return names;
}

void quoted_names_free(struct quoted_names *names)
{
    output_free(&names->text);
    vector_free(&names->starts);
}
