#include "import/onnx/names.h"

#include "base/hash.h"

typedef struct name_slot {
    qualified_name name;
    uint64_t hash;
    void *meaning; /* NULL if the slot is free */
} name_slot;

static uint64_t hash_of(scope *s, qualified_name name) {
    nnport_scope_spend(s, name.name.length / 1024);
    return nnport_hash(name.name.at, name.name.length, (uintptr_t)name.owner);
}

static name_slot *slot_for(const name_table *table, qualified_name name, uint64_t hash) {
    for (size_t i = (size_t)hash;; i++) {
        name_slot *slot = &table->slots[i & (table->room - 1)];
        if (!slot->meaning || (slot->hash == hash && slot->name.owner == name.owner &&
                               wire_equal(slot->name.name, name.name)))
            return slot;
    }
}

void *nnport_name_find(scope *s, const name_table *table, qualified_name name) {
    return table->room ? slot_for(table, name, hash_of(s, name))->meaning : NULL;
}

static void grow(scope *s, name_table *table) {
    const name_table old = *table;
    table->room = old.room ? 2 * old.room : 256;
    nnport_scope_spend(s, table->room / 2);
    table->slots = NEW(s, name_slot, table->room);
    for (size_t i = 0; i < old.room; i++)
        if (old.slots[i].meaning)
            *slot_for(table, old.slots[i].name, old.slots[i].hash) = old.slots[i];
}

void *nnport_name_define(scope *s, name_table *table, qualified_name name, void *meaning) {
    if (2 * table->count >= table->room) grow(s, table);
    const uint64_t hash = hash_of(s, name);
    name_slot *slot = slot_for(table, name, hash);
    void *before = slot->meaning;
    table->count += !before;
    *slot = (name_slot){name, hash, meaning};
    return before;
}
