#include "view/file/build_id_list.h"

#include "base/text.h"

struct listing {
    struct map printed; /* by the digests of the path and the id */
    struct map wanted;  /* by the digest of the path */
    bool wants_all;
    struct output *out;
};

static uint64_t key_of(const char *text)
{
    return digest_of(text, strlen(text)).low;
}

static void print_once(struct listing *listing, const struct build_id *id, const char *path)
{
    struct build_id_text hex = build_id_text(id);
    if (!id->size || !(listing->wants_all || map_get(&listing->wanted, key_of(path), 0)) ||
        map_put(&listing->printed, key_of(path), digest_of(id->bytes, sizeof id->bytes).low)->value++)
        return;
    output_format(listing->out, "%s ", hex.text);
    output_printable(listing->out, path);
    output_char(listing->out, '\n');
}

void build_id_list_print(const struct recording *recording, const struct profile *profile, struct output *out)
{
    struct listing listing = {.wants_all = !profile, .out = out};
    for (size_t i = 0; profile && i < profile->frames.count; i++)
        map_put(&listing.wanted, key_of(profile->frames.items[i].path), 0)->value = 1;
    const struct features *features = &recording->file.features;
    vector_each(listed, &features->build_ids)
        print_once(&listing, &listed->id, listed->path);
    /*
     * A pipe or an unfinished file has its ids only in its mappings. And our own header leaves out a path
     * that held two builds, though names are stored for both.
     */
    vector_each(object, &recording->machine->objects)
        if (!features->build_ids.count || (*object)->stored)
            print_once(&listing, &(*object)->build_id, (*object)->path);
    map_free(&listing.printed);
    map_free(&listing.wanted);
}
