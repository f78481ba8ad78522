#include "analysis/sharing/survey.h"

#include "base/text.h"
#include "binary/own_line.h"
#include "model/tasks/object_file.h"

/* One sample that ran in a file, which shows where its process had loaded that file. */
struct module {
    struct location code;
    uint64_t ip;
    struct module *next;
};

struct reader *survey_new_reader(struct survey *survey, unsigned worker)
{
    struct reader *reader = survey->readers[worker] = NEW(struct reader);
    reader->resolver = recording_new_resolver(survey->recording);
    reader->presences.slot_length = survey->presences.slot_length;
    return reader;
}

void reader_count(struct reader *reader, const struct sample *sample)
{
    struct location code = resolver_locate_ip(reader->resolver, sample);
    const struct space *space = object_is_kernel(code.object) ? NULL : reader->resolver->task.space;
    sample_tally_count(&reader->tally, sample);
    presences_add(&reader->presences, sample->time,
                  (struct presence){.pid = sample->pid, .tid = sample->tid, .cpu = sample->cpu});
    map_put(&reader->samples_by_location, (uintptr_t)code.object, code.offset)->value++;
    if (LIKELY(space == reader->last_space && code.object == reader->last_object))
        return;
    reader->last_space = space;
    reader->last_object = code.object;
    struct map_entry *entry = map_put(&reader->modules, (uintptr_t)space, (uintptr_t)code.object);
    if (UNLIKELY(!entry->pointer))
        entry->pointer = arena_copy(&reader->arena, &(struct module){.code = code, .ip = sample->ip},
                                    sizeof(struct module));
}

static int compare_objects(const void *a, const void *b)
{
    const struct object_use *first = a, *second = b;
    return COMPARE(second->samples, first->samples) ?: strcmp(first->object->path, second->object->path);
}

static void gather_reader(struct survey *survey, struct reader *reader, struct sample_tally *tally,
                          struct map *samples_by_object)
{
    sample_tally_merge(tally, &reader->tally);
    vector_append(&survey->presences.list, reader->presences.list.items, reader->presences.list.count);
    vector_free(&reader->presences.list);
    map_each(entry, &reader->samples_by_location) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        struct location code = {.object = (struct object *)entry->first, .offset = entry->second};
        const struct function *function = namer_function(&survey->namer, code);
        if (function->absence)
            map_put(&tally->unnamed, (uintptr_t)function->object, function->absence)->value += entry->value;
        map_put(samples_by_object, entry->first, 0)->value += entry->value;
    }
    map_each(entry, &reader->modules) {
        struct map_entry *first = map_put(&survey->modules_by_space, entry->first, 0);
        ((struct module *)entry->pointer)->next = first->pointer;
        first->pointer = entry->pointer;
    }
}

void survey_gather(struct survey *survey)
{
    CLEANUP(sample_tally_free) struct sample_tally tally = {.malformed = survey->malformed};
    AUTO_MAP struct map samples_by_object = {0};
    for (size_t i = 0; i < MOST_WORKERS; i++)
        if (survey->readers[i])
            gather_reader(survey, survey->readers[i], &tally, &samples_by_object);
    vector_each(object, &survey->recording->machine->objects) {
        uint64_t samples = map_get(&samples_by_object, (uintptr_t)*object, 0);
        if (samples)
            vector_push(&survey->sharing->objects,
                        (struct object_use){.object = *object, .samples = samples});
    }
    vector_sort(&survey->sharing->objects, compare_objects);
    struct health_facts facts = recording_facts(survey->recording, &tally);
    survey->sharing->health = health_assess(&facts);
    survey->sharing->overlap = overlap_measure(&survey->presences);
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        struct reader *reader = survey->readers[i];
        if (!reader)
            continue;
        resolver_free(reader->resolver);
        planner_free(&reader->planner);
        sample_tally_free(&reader->tally);
        map_free(&reader->samples_by_location);
        map_free(&reader->modules);
        vector_free(&reader->presences.list);
        arena_free(&reader->arena);
        free(reader);
    }
    map_each(entry, &survey->flows)
        type_flow_close(entry->pointer);
    map_free(&survey->flows);
    map_free(&survey->modules_by_space);
    vector_free(&survey->presences.list);
    namer_free(&survey->namer);
    namer_free(&survey->stack_namer);
}

struct binary *survey_static_data(const struct survey *survey, const struct space *space, uint64_t address,
                                  uint64_t *link_address)
{
    const struct module *module =
        map_get_pointer(&survey->modules_by_space, (int64_t)address < 0 ? 0 : (uintptr_t)space, 0);
    for (; module; module = module->next) {
        uint64_t code_address;
        struct binary *binary =
            location_binary(&survey->recording->machine->origin, module->code, &code_address);
        if (!binary)
            continue;
        *link_address = address - (module->ip - code_address);
        vector_each(segment, &binary_image(binary)->segments)
            if (*link_address - segment->p_vaddr < segment->p_memsz)
                return binary;
    }
    return NULL;
}

struct type_flow *survey_flow(struct survey *survey, struct binary *binary)
{
    struct map_entry *entry = map_put(&survey->flows, (uintptr_t)binary, 0);
    return entry->pointer = entry->pointer ?: type_flow_open(binary);
}

const char *survey_source_line(struct survey *survey, struct location code)
{
    uint64_t address;
    struct source_line line;
    struct binary *binary = location_binary(&survey->recording->machine->origin, code, &address);
    if (!binary || !binary_own_line_at(binary, address, &line))
        return NULL;
    AUTO_FREE char *text = text_format("%s:%d", text_base_name(line.file), line.line);
    return strings_add(&survey->sharing->texts, text);
}

struct site site_of(struct resolver *resolver, unsigned line_size, uint64_t ip, struct location code,
                    uint64_t address)
{
    const struct task *task = &resolver->task;
    return (struct site){.address = address,
                         .offset = (uint16_t)(address % line_size),
                         .ip = ip,
                         .code = code,
                         .space = task->space,
                         .pid = task->pid,
                         .tid = task->tid,
                         .comm = task->name};
}
