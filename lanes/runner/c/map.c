// A hash table from strings, which it copies, to pointers, which it does not own.
#include "runner.h"

struct Slot {
    Slot *next;
    void *value;
    char key[];
};

uint64_t hash_text(const char *text) {
    uint64_t hash = 14695981039346656037u; // FNV-1a
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 1099511628211u;
    return hash ^ hash >> 32;
}

static Slot **find(const Map *map, const char *key) {
    Slot **link = &map->slots[hash_text(key) % map->width];
    while (*link && strcmp((*link)->key, key)) link = &(*link)->next;
    return link;
}

static void grow(Map *map) {
    Map wider = {.width = map->width * 4 + 7, .count = map->count};
    wider.slots = allocate(wider.width * sizeof(Slot *));
    for (size_t i = 0; i < map->width; i++)
        for (Slot *slot = map->slots[i], *next; slot; slot = next) {
            next = slot->next;
            slot->next = NULL;
            *find(&wider, slot->key) = slot;
        }
    free(map->slots);
    *map = wider;
}

void *map_get(const Map *map, const char *key) {
    Slot *slot = map->count ? *find(map, key) : NULL;
    return slot ? slot->value : NULL;
}

void *map_put(Map *map, const char *key, void *value) {
    if (map->count >= map->width) grow(map);
    Slot **link = find(map, key), *slot = *link;
    void *old = slot ? slot->value : NULL;
    if (value) {
        if (!slot) {
            slot = *link = allocate(sizeof(Slot) + strlen(key) + 1);
            strcpy(slot->key, key);
            map->count++;
        }
        slot->value = value;
    } else if (slot) {
        *link = slot->next;
        free(slot);
        map->count--;
    }
    return old;
}

void map_clear(Map *map) {
    for (size_t i = 0; i < map->width; i++)
        for (Slot *slot = map->slots[i], *next; slot; slot = next) {
            next = slot->next;
            free(slot);
        }
    free(map->slots);
    *map = (Map){0};
}
