/* Each frame's name as a quoted JSON string. Exports repeat a name many times, so it is escaped only once. */
#pragma once

#include "analysis/profile/profile.h"

struct quoted_names {
    struct output text;
    u64_vector starts; /* For each frame, the offset of its name in `text`. One more entry marks the end. */
};

/* With `folded`, the names are spelled as in folded stacks. */
struct quoted_names quoted_names_of(const struct profile *profile, bool folded);
void quoted_names_free(struct quoted_names *names);

static inline struct bytes quoted_name(const struct quoted_names *names, uint32_t frame)
{
    const uint64_t *start = &names->starts.items[frame];
    return (struct bytes){.data = (const uint8_t *)names->text.data + start[0], .size = start[1] - start[0]};
}
