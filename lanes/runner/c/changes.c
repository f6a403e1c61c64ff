// What differs, by content, between a directory and its last exact place, and the content itself.
#include "runner.h"

typedef struct {
    Layout *layout;
    size_t prefix;
    uint32_t id;
    Buffer found;
    uint64_t sent;
} Survey;

static void flush(Survey *survey) {
    send_frame(STDOUT, survey->id, survey->found.data, survey->found.size);
    survey->sent += survey->found.size;
    survey->found.size = 0;
}

static void note(Survey *survey, const char *path, const char *kind, const char *content) {
    add_field(&survey->found, path);
    add_field(&survey->found, kind);
    add_field(&survey->found, content);
    if (survey->found.size >= CHUNK) flush(survey);
}

static char *content_of(const char *path, const Status *status, const Item *item) {
    if (status->kind == FOLDER) return copy_text("folder");
    if (status->kind == SPECIAL) return copy_text("special");
    if (status->kind == LINK) {
        char *target = link_target(path), *content = target ? format("link:%s", target) : NULL;
        free(target);
        return content;
    }
    if (item && is_unchanged(&item->signature, status)) return copy_text(item->digest);
    Digest digest;
    return digest_file(path, digest, NO_HANDLE) ? copy_text(digest) : NULL;
}

static bool visit(Survey *survey, const char *path, bool top) {
    Status status;
    if (!status_of(path, &status)) return false;
    const char *relative = top ? "." : path + survey->prefix;
    if (status.kind == MISSING) {
        if (top) note(survey, relative, "deleted", "");
        return true;
    }
    uint64_t needed = WINDOWS ? 0 : status.kind == FOLDER ? 0500 : status.kind == REGULAR ? 0400 : 0;
    bool opened = (status.mode & needed) != needed && set_mode(path, status.mode | needed);
    Item *item = top ? NULL : layout_find(survey->layout, relative);
    char *content = content_of(path, &status, item);
    bool fine = content;
    if (item) item->present = true;
    const char *placed = top || (item && item->kind == FOLDER) ? "folder" : item ? item->digest : NULL;
    if (content && (!placed || strcmp(placed, content)))
        note(survey, relative, placed ? "changed" : "created", content);
    free(content);
    Buffer names = {0};
    if (status.kind == FOLDER) fine = list_folder(path, &names);
    EACH_FIELD(name, names) {
        char *inner = join(path, name);
        fine = fine && visit(survey, inner, false);
        free(inner);
    }
    free(names.data);
    if (opened) set_mode(path, status.mode);
    return fine;
}

void report_changes(Job *job) {
    Layout *layout = layout_take(job->directory);
    Survey survey = {.layout = layout, .prefix = strlen(job->directory) + 1, .id = job->frame.id};
    bool fine = places_succeeded(job) && (layout || fail("nothing was placed exactly in %s", job->directory));
    for (size_t i = 0; fine && i < layout->count; i++) layout->items[i]->present = false;
    fine = fine && visit(&survey, job->directory, true);
    for (size_t i = 0; fine && i < layout->count; i++)
        if (!layout->items[i]->present) note(&survey, layout->items[i]->path, "deleted", "");
    layout_keep(job->directory, layout);
    if (fine) flush(&survey);
    add_number(&survey.found, survey.sent);
    reply(survey.id, fine, &survey.found);
}

void send_file(Job *job) {
    char *path = join(job->directory, take_field(&job->frame)), data[CHUNK];
    Status status;
    bool found = status_of(path, &status), folder = found && status.kind == FOLDER;
    bool fine = found && !folder && (status.kind == REGULAR || fail("%s is not a file", path));
    if (fine && !WINDOWS && !(status.mode & 0400)) set_mode(path, status.mode | 0400);
    Handle file = fine ? file_open(path) : NO_HANDLE;
    int64_t size = folder ? 0 : -1;
    if (file != NO_HANDLE) {
        while ((size = file_read(file, data, sizeof data)) > 0 && !leaving)
            send_frame(STDOUT, job->frame.id, data, (size_t)size);
        if (size) fail_os("read", path);
        file_close(file);
    }
    Buffer fields = {0};
    add_number(&fields, found && !WINDOWS ? status.mode & 0777 : folder ? 0777 : 0666);
    reply(job->frame.id, !size, &fields);
    free(path);
}
