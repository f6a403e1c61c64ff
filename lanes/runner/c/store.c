// Content by its digest: small pieces in memory, others in the root or in the persistent store.
#include "runner.h"

enum { SMALL = 2 << 20, MEMORY_BUDGET = 48 << 20, UNUSED_DAYS = 30 };

struct Content {
    atomic_int holders;
    Digest digest;
    uint64_t size;
    char *memory, *path, *fault;
    bool kept;
    Handle file; // While it arrives.
    Sha256 hash;
};

static Lock guard = LOCK_INIT;
static Map contents, arriving;
static atomic_size_t memory_used;
static char *persistent;

void store_open(const char *folder) {
    char *versioned = join(folder, "v1");
    if (!make_folders(versioned) || !(persistent = real_path(versioned))) leave(failure());
    free(versioned);
}

void store_prune(void) {
    Buffer names = {0};
    if (persistent) list_folder(persistent, &names);
    EACH_FIELD(name, names) {
        bool partial = !strncmp(name, ".partial-", 9);
        if (!partial && (strlen(name) != 64 || strspn(name, "0123456789abcdef") != 64)) continue;
        char *path = join(persistent, name);
        Status status;
        int64_t limit = (partial ? 1 : UNUSED_DAYS) * 86400000000000;
        if (status_of(path, &status) && status.kind == REGULAR &&
            wall_nanoseconds() - status.modified > limit)
            remove_entry(path, REGULAR);
        free(path);
    }
    free(names.data);
}

static Content *content_new(const char *digest) {
    if (strlen(digest) != 64 || strspn(digest, "0123456789abcdef") != 64) leave("received a damaged digest");
    Content *content = allocate(sizeof *content);
    content->holders = 1;
    content->file = NO_HANDLE;
    strcpy(content->digest, digest);
    return content;
}

Content *content_hold(const char *digest) {
    lock(&guard);
    Content *content = map_get(&contents, digest);
    if (content) content->holders++;
    unlock(&guard);
    return content;
}

void content_release(Content *content) {
    if (!content || --content->holders) return;
    if (content->file != NO_HANDLE) file_close(content->file);
    if (content->memory) memory_used -= content->size;
    if (content->path && !content->kept) remove_entry(content->path, REGULAR);
    free(content->memory), free(content->path), free(content->fault), free(content);
}

static void publish(const char *digest, Content *content) {
    lock(&guard);
    Content *old = map_put(&contents, digest, content);
    unlock(&guard);
    content_release(old);
}

static bool is_intact(const char *path, const char *digest) {
    Status status;
    return status_of(path, &status) && status.kind == REGULAR &&
           holds(path, &status, digest, &(Signature){0});
}

static Content *begin_upload(const char *digest, uint64_t size, bool keep) {
    Content *content = content_new(digest);
    content->size = size;
    sha256_begin(&content->hash);
    if (!keep && size <= SMALL && memory_used + size <= MEMORY_BUDGET) {
        memory_used += size;
        content->memory = allocate(size);
        return content;
    }
    char *folder = keep ? copy_text(persistent) : join(root, ".store");
    content->path = partial_name(folder);
    if (!(keep ? make_folders(folder) : repair_folder(folder)) ||
        (content->file = file_create(content->path, false)) == NO_HANDLE)
        content->fault = copy_text(failure());
    free(folder);
    return content;
}

static bool end_upload(Content *content, bool keep) {
    Digest found;
    sha256_end(&content->hash, found);
    Handle file = content->file;
    content->file = NO_HANDLE;
    if (file != NO_HANDLE && !file_close(file)) return fail_os("write", content->path);
    if (content->fault) return false;
    if (strcmp(found, content->digest)) return fail("its bytes arrived with another SHA-256");
    if (!keep) return true;
    // Windows will not replace a file that another runner is reading, but then it is there already.
    char *final = join(persistent, content->digest);
    content->kept = move(content->path, final) || is_intact(final, content->digest);
    remove_entry(content->path, REGULAR);
    free(content->path);
    content->path = final;
    return content->kept;
}

// A fault is remembered, and reported by the place that needs the content.
void store_receive(Frame *frame) {
    char *digest = take_field(frame);
    uint64_t size = take_number(frame), offset = take_number(frame);
    bool keep = take_number(frame) && persistent;
    size_t part = (size_t)(frame->end - frame->next);
    if (!offset) content_release(map_put(&arriving, digest, begin_upload(digest, size, keep)));
    Content *content = map_get(&arriving, digest);
    if (!content || offset != content->hash.size || offset + part > content->size)
        leave("received content out of order");
    sha256_add(&content->hash, frame->next, part);
    if (content->memory) {
        memcpy(content->memory + offset, frame->next, part);
    } else if (!content->fault && !file_write(content->file, frame->next, part)) {
        fail_os("write", content->path);
        content->fault = copy_text(failure());
    }
    if (offset + part < content->size) return;
    if (!end_upload(content, keep) && !content->fault) content->fault = copy_text(failure());
    if (content->fault && content->path) remove_entry(content->path, REGULAR);
    map_put(&arriving, digest, NULL);
    publish(digest, content);
}

// Answers with those of the offered digests that the persistent store holds intact.
void store_offer(Frame *frame) {
    Buffer held = {0};
    while (persistent && frame->next < frame->end) {
        Content *content = content_new(take_field(frame));
        content->path = join(persistent, content->digest);
        content->kept = true;
        touch(content->path);
        if (is_intact(content->path, content->digest)) {
            add_field(&held, content->digest);
            publish(content->digest, content);
        } else {
            content_release(content);
        }
    }
    reply(frame->id, true, &held);
}

void store_drop(Frame *frame) {
    while (frame->next < frame->end) {
        char *digest = take_field(frame);
        content_release(map_put(&arriving, digest, NULL));
        publish(digest, NULL);
    }
}

// `damaged` tells whether the content must be sent again. A process can reach the disk, so that is checked.
bool content_copy(Content *content, Handle file, const char *path, bool *damaged) {
    *damaged = !content || content->fault;
    if (*damaged) return fail("cannot store %s: %s", path, content ? content->fault : "it was never sent");
    if (!content->memory) return !(*damaged = !copy_checked(content->path, content->digest, file));
    return file_write(file, content->memory, content->size) || fail_os("write", path);
}
