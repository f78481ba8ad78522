#include "trace/ftrace/call_stream.h"

#include <stdarg.h>
#include <stdio.h>

void *call_source_new(size_t size)
{
    static const char unknown[] = "[unknown]";
    struct call_source *source = memory_new(1, size);
    vector_push(&source->names, (struct call_name){.text = unknown, .length = sizeof unknown - 1});
    return source;
}

static void account_clear(struct call_account *account)
{
    vector_free(&account->by_name);
    text_list_free(&account->notes);
    *account = (struct call_account){0};
}

void call_source_free(struct call_source **address)
{
    struct call_source *source = *address;
    if (!source)
        return;
    if (source->release)
        source->release(source);
    account_clear(&source->account);
    vector_free(&source->names);
    vector_free(&source->threads);
    map_free(&source->name_ids);
    map_free(&source->thread_ids);
    arena_free(&source->texts);
    free(source);
    *address = NULL;
}

void call_source_run(struct call_source *source, const struct call_consumer *consumer)
{
    account_clear(&source->account);
    source->run(source, consumer);
}

uint32_t call_source_name(struct call_source *source, const char *text, size_t length)
{
    struct digest digest = digest_of(text, length);
    struct map_entry *entry = map_put(&source->name_ids, digest.low, digest.high);
    if (UNLIKELY(!entry->value)) {
        entry->value = source->names.count;
        vector_push(&source->names, (struct call_name){.text = arena_text(&source->texts, text, length),
                                                       .length = (uint32_t)length});
    }
    return (uint32_t)entry->value;
}

uint32_t call_source_thread(struct call_source *source, int32_t tid, int cpu)
{
    struct map_entry *entry = map_put(&source->thread_ids, (uint64_t)tid, tid > 0 ? 0 : (uint64_t)cpu);
    if (UNLIKELY(!entry->value)) {
        vector_push(&source->threads,
                    (struct call_thread){.comm = tid ? NULL : "<idle>", .tid = tid, .cpu = cpu});
        entry->value = source->threads.count;
    }
    return (uint32_t)entry->value - 1;
}

void call_source_name_thread(struct call_source *source, uint32_t thread, const char *comm, size_t length)
{
    /* Interned, so that a thread which is named again and again takes no more memory. */
    uint32_t name = call_source_name(source, comm, length);
    source->threads.items[thread].comm = source->names.items[name].text;
}

void call_source_note(struct call_source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vector_push(&source->account.notes, text_format_list(format, arguments));
    va_end(arguments);
}

const char *interrupt_kind_name(enum interrupt_kind kind)
{
    static const char *const names[] = {"task", "softirq", "hardirq", "nmi"};
    return names[kind];
}
