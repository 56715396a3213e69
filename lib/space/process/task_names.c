#include "space/process/task_names.h"

#include "base/clock.h"

/* A new task is renamed "at once" if it has run only briefly. It may wait much longer than that
 * for a CPU, or for its parent to name it. */
static const uint64_t max_first_run = 2 * KP_MILLISECOND;
static const uint64_t max_first_wait = 50 * KP_MILLISECOND;

enum {
	MAX_NAMES = 1 << 16,
	MEMORY_PER_NAME = 208, /* a slot, a use, a catalog entry and its two names */
};

struct slot {
	struct slot_key {
		uint64_t first_entry;
		char text[KP_NAME_SIZE];
	} key;
	uint64_t entry;
};

struct kp_task_name kp_task_name_make(const char *text, uint64_t born)
{
	struct kp_task_name name = { .entry = KP_NONE, .first_entry = KP_NONE, .born = born };
	snprintf(name.text, sizeof name.text, "%s", text);
	return name;
}

struct kp_task_names kp_task_names_make(kp_task_list *list)
{
	return (struct kp_task_names){
		.list = list,
		.entries = kp_dense_map_make(sizeof(struct slot_key), sizeof(struct slot)),
	};
}

void kp_task_names_clear(struct kp_task_names *names)
{
	kp_dense_map_deinit(&names->entries);
	kp_vec_deinit(&names->uses);
	*names = kp_task_names_make(names->list);
}

void kp_task_name_forget(struct kp_task_name *name)
{
	name->entry = name->first_entry = KP_NONE;
}

bool kp_task_names_are_full(const struct kp_task_names *names)
{
	return names->memory >= (size_t)MAX_NAMES * MEMORY_PER_NAME;
}

void kp_task_names_rename(struct kp_task_names *names, struct kp_task_name *name, const char *text,
			  uint64_t time)
{
	if (strcmp(name->text, text) == 0)
		return;
	if (name->born && time < name->born + max_first_wait &&
	    name->last_hit <= name->first_hit + max_first_run)
		kp_catalog_rename_task(names->list, name->entry, text);
	else
		name->entry = KP_NONE;
	name->born = 0;
	snprintf(name->text, sizeof name->text, "%s", text);
}

static struct slot_key key_of(uint32_t first_entry, const char *text)
{
	struct slot_key key = { .first_entry = first_entry };
	snprintf(key.text, sizeof key.text, "%s", text);
	return key;
}

/* Others add to the list too, so `uses` may have gaps. */
static uint32_t add_entry(struct kp_task_names *names, struct kp_task_name *name, uint32_t id,
			  const char *text)
{
	uint32_t entry = kp_catalog_add_task(names->list, id, text);
	struct kp_name_use use = { .earlier = name->first_entry == KP_NONE ? KP_NONE
									   : name->last_entry };
	while (entry != KP_NONE && names->uses.count <= entry) {
		if (!kp_vec_push(&names->uses, use))
			return KP_NONE;
	}
	name->last_entry = entry == KP_NONE ? name->last_entry : entry;
	return entry;
}

static void set_main_name(kp_task_list *list, uint32_t entry, uint32_t main_entry)
{
	free(list->items[entry].main_name);
	list->items[entry].main_name = strdup(list->items[main_entry].name);
}

/* A name needs twice the hits to become the main one, so that the entries are seldom rewritten. */
static void count_hit(struct kp_task_names *names, struct kp_task_name *name)
{
	struct kp_name_use *uses = names->uses.items;
	uses[name->entry].hits++;
	if (uses[name->entry].hits <= 2 * uses[name->main_entry].hits)
		return;
	name->main_entry = name->entry;
	for (uint32_t entry = name->last_entry; entry != KP_NONE; entry = uses[entry].earlier)
		set_main_name(names->list, entry, name->main_entry);
}

static uint32_t add_later_entry(struct kp_task_names *names, struct kp_task_name *name,
				const struct slot_key *key)
{
	uint32_t entry = add_entry(names, name, names->list->items[key->first_entry].id, key->text);
	struct slot *slot = entry == KP_NONE ? NULL : kp_dense_map_insert(&names->entries, key);
	if (!slot)
		return KP_NONE;
	slot->entry = entry;
	set_main_name(names->list, name->first_entry, name->main_entry);
	set_main_name(names->list, entry, name->main_entry);
	const char *command = names->list->items[key->first_entry].command;
	names->list->items[entry].command = command ? strdup(command) : NULL;
	names->memory += MEMORY_PER_NAME + (command ? strlen(command) : 0);
	return entry;
}

static uint32_t later_entry(struct kp_task_names *names, struct kp_task_name *name)
{
	if (strcmp(names->list->items[name->first_entry].name, name->text) == 0)
		return name->first_entry;
	struct slot_key key = key_of(name->first_entry, name->text);
	const struct slot *slot = kp_dense_map_find(&names->entries, &key);
	if (!slot && kp_task_names_are_full(names)) {
		key = key_of(name->first_entry, KP_OTHER_NAMES);
		slot = kp_dense_map_find(&names->entries, &key);
	}
	return slot ? (uint32_t)slot->entry : add_later_entry(names, name, &key);
}

uint32_t kp_task_names_entry(struct kp_task_names *names, struct kp_task_name *name, uint32_t id,
			     uint64_t time)
{
	name->first_hit = name->first_hit ?: time;
	name->last_hit = time;
	if (name->first_entry == KP_NONE)
		name->entry = name->main_entry = name->first_entry =
			add_entry(names, name, id, name->text);
	else if (name->entry == KP_NONE)
		name->entry = later_entry(names, name);
	if (name->entry != KP_NONE)
		count_hit(names, name);
	return name->entry;
}
