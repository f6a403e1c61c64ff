// Makes some files right and leaves the rest of a directory alone, while processes may be reading it.
#include "runner.h"

// One writer for each path, so that a file that has become right is never replaced under a reader.
enum { STRIPES = 61 };
static Lock writers[STRIPES] = {[0 ... STRIPES - 1] = LOCK_INIT};

static bool replace(const char *path, const Status *status, const Item *item) {
    char *folder = copy_text(path);
    strrchr(folder, '/')[1] = 0;
    char *partial = partial_name(folder);
    bool fine = item_write(item, partial);
    if (fine && !move(partial, path)) {
        // A folder is in the way, or on Windows a read-only file.
        fine = status->kind != MISSING && (status->kind != FOLDER || is_within(path, root)) &&
               remove_tree(path) && move(partial, path);
        if (!fine) remove_entry(partial, REGULAR);
    }
    free(folder), free(partial);
    return fine;
}

static bool ensure_file(const char *path, const Item *item) {
    // The signature lives in the tree, and goes when that is forgotten. It names its file by inode.
    Lock *writer = &writers[hash_text(strrchr(path, '/')) % STRIPES];
    Status status;
    lock(writer);
    bool fine = status_of(path, &status) &&
                ((status.kind == REGULAR && (WINDOWS || !item->executable || status.mode & 0100) &&
                  holds(path, &status, item->digest, &item->entry->ensured)) ||
                 replace(path, &status, item));
    unlock(writer);
    return fine;
}

static bool ensure_folder(const char *path) {
    return is_within(path, root) ? repair_folder(path) : make_folders(path);
}

void ensure_files(Job *job) {
    Layout *layout = layout_of(job->trees);
    bool fine = layout && ensure_folder(job->directory);
    for (size_t i = 0; fine && i < layout->count && !leaving; i++) {
        Item *item = layout->items[i];
        char *path = join(job->directory, item->path);
        fine = item->kind == FOLDER ? ensure_folder(path) : ensure_file(path, item);
        free(path);
    }
    layout_free(layout);
    reply(job->frame.id, fine, &(Buffer){0});
}
