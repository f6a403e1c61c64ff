// Making, removing and checking files, whatever a process has done to them.
#include "runner.h"

static char *parent_of(const char *path) {
    char *parent = copy_text(path), *slash = strrchr(parent, '/');
    *(slash ? slash : parent) = 0;
    return parent;
}

bool make_folders(const char *path) {
    if (!*path || is_folder(path)) return true;
    char *parent = parent_of(path);
    bool made = make_folders(parent) && (make_folder(path, false) || is_folder(path));
    free(parent);
    return made;
}

// Makes `path` a real, open folder. Inside the root the same goes for each folder above it.
bool repair_folder(const char *path) {
    bool is_root = !strcmp(path, root);
    char *parent = parent_of(path);
    Status status;
    bool ready = is_within(parent, root) ? repair_folder(parent) : is_root || make_folders(parent);
    free(parent);
    if (!ready || !status_of(path, &status)) return false;
    if (status.kind == FOLDER) {
        uint64_t mode = folder_mode(is_root);
        return status.mode == mode || set_mode(path, mode);
    }
    // Another job may be making the same parent.
    if (status.kind != MISSING && !remove_entry(path, (Kind)status.kind)) return false;
    return make_folder(path, is_root) || is_folder(path);
}

char *partial_name(const char *folder) {
    static atomic_uint count;
    char name[48];
    snprintf(name, sizeof name, ".partial-%08x-%x", (unsigned)hash_text(root), count++);
    return join(folder, name);
}

static bool remove_below(const char *path, const char *top, bool *hoisted) {
    Status status;
    if (!glance_at(path, &status)) return false;
    if (status.kind == MISSING) return true;
    if (status.kind != FOLDER) return remove_entry(path, (Kind)status.kind);
    if (status.mode != folder_mode(false)) set_mode(path, folder_mode(false));
    if (strlen(path) > strlen(top) + 256) {
        // Nesting can outgrow the longest path, so deep folders move up and go in a later round.
        char *higher = partial_name(top);
        bool moved = move(path, higher);
        free(higher);
        *hoisted = true;
        return moved;
    }
    bool emptied;
    do {
        if (path == top) *hoisted = false;
        Buffer names = {0};
        emptied = list_folder(path, &names);
        EACH_FIELD(name, names) {
            char *inner = join(path, name);
            emptied &= remove_below(inner, top, hoisted);
            free(inner);
        }
        free(names.data);
    } while (emptied && path == top && *hoisted);
    return emptied && remove_entry(path, FOLDER);
}

bool remove_tree(const char *path) {
    // Windows holds on to a file for a moment after its process ends, and so do virus scanners.
    for (int delay = 1;; delay *= 2) {
        bool hoisted;
        if (remove_below(path, path, &hoisted)) return true;
        if (delay > (WINDOWS ? 1024 : 16)) return false;
        pause_ms(delay);
    }
}

// Hashes a file, and writes it to `copy` on the way unless that is NO_HANDLE.
bool digest_file(const char *path, Digest digest, Handle copy) {
    Handle file = file_open(path);
    if (file == NO_HANDLE) return false;
    char data[CHUNK];
    Sha256 hash;
    sha256_begin(&hash);
    int64_t size;
    while ((size = file_read(file, data, sizeof data)) > 0 && !leaving) {
        sha256_add(&hash, data, (size_t)size);
        if (copy != NO_HANDLE && !file_write(copy, data, (size_t)size)) break;
    }
    if (size) fail_os(size < 0 ? "read" : "copy", path);
    file_close(file);
    sha256_end(&hash, digest);
    return !size;
}

bool copy_checked(const char *from, const char *digest, Handle to) {
    Digest found;
    return digest_file(from, found, to) &&
           (!strcmp(found, digest) || fail("%s is damaged, or changed while Crosslane was running", from));
}

// File times advance in ticks, so an edit can leave them as they were: a signature stands in for the
// content only once that was read a safe while after the last change. It is taken before the reading.
Signature sign(const Status *status) {
    int64_t tick = status->changed % 10000000 ? 50000000 : 3000000000;
    return (Signature){*status, status->changed > 0 && wall_nanoseconds() - status->changed > tick};
}

bool is_unchanged(const Signature *signature, const Status *status) {
    return signature->settled && !memcmp(status, &signature->status, sizeof *status);
}

// Whether a file has this content.
bool holds(const char *path, const Status *status, const char *digest, Signature *signature) {
    if (is_unchanged(signature, status)) return true;
    Signature taken = sign(status);
    Digest found;
    if (!digest_file(path, found, NO_HANDLE) || strcmp(found, digest)) return false;
    *signature = taken;
    return true;
}
