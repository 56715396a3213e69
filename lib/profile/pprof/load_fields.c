#include "profile/pprof/load_fields.h"

#include "base/macros.h"
#include "base/text.h"

/* The bool functions fail if the field is invalid, or with errno ENOMEM if memory ran out. */

struct loader {
	struct kp_profile *profile;
	KP_VEC(const char *) strings; /* the string table, interned in the profile */
	struct kp_stacks stacks;      /* only the frames are used */
	uint64_t text, entries;       /* totals, for KP_MAX_TEXT and KP_MAX_ENTRIES */
	KP_VEC(uint32_t) depths;      /* the inlining depth of each line */
	bool too_deep;
	bool complete; /* the `end` field has been read */
};

static void loader_deinit(struct loader *loader)
{
	kp_vec_deinit(&loader->strings);
	kp_vec_deinit(&loader->depths);
	kp_stacks_deinit(&loader->stacks);
}

static const char *text_at(const struct loader *loader, uint64_t index)
{
	return index < loader->strings.count ? loader->strings.items[index] : NULL;
}

static bool add_string(struct loader *loader, struct kp_cursor bytes)
{
	KP_AUTO_FREE char *copy = strndup(bytes.left ? (const char *)bytes.at : "", bytes.left);
	const char *pooled =
		copy ? kp_intern(loader->profile->catalog.strings, kp_truncate_name(copy)) : NULL;
	loader->text += bytes.left;
	return pooled && kp_vec_push(&loader->strings, pooled);
}

static bool store_number(void *address, size_t size, uint64_t number)
{
	if (size == sizeof(uint8_t))
		*(uint8_t *)address = (uint8_t)number;
	else if (size == sizeof(uint16_t))
		*(uint16_t *)address = (uint16_t)number;
	else if (size == sizeof(uint32_t))
		*(uint32_t *)address = (uint32_t)number;
	else
		*(uint64_t *)address = number;
	return size == sizeof number || number >> 8 * size == 0;
}

static bool store_text(struct loader *loader, const struct kp_member *member, void *address,
		       const char *text)
{
	if (member->kind == KP_MEMBER_CHARACTERS)
		return snprintf(address, member->size, "%s", text) >= 0;
	if (member->kind == KP_MEMBER_OWNED_TEXT ||
	    (member->kind == KP_MEMBER_OPTIONAL_OWNED_TEXT && *text)) {
		loader->text += strlen(text);
		return (*(char **)address = strdup(text));
	}
	*(const char **)address = *text || member->kind == KP_MEMBER_TEXT ? text : NULL;
	return true;
}

static bool store(struct loader *loader, const struct kp_member *member, const void *field,
		  void *address)
{
	if (member->kind == KP_MEMBER_SHARE) {
		*(double *)address = *(const double *)field;
		return *(double *)address >= 0 && *(double *)address <= 1;
	}
	uint64_t value = *(const uint64_t *)field;
	if (member->kind == KP_MEMBER_NUMBER)
		return (!member->bound || value < member->bound) &&
		       store_number(address, member->size, value);
	if (member->kind < KP_MEMBER_INDEX)
		return text_at(loader, value) &&
		       store_text(loader, member, address, text_at(loader, value));

	size_t count = *(const size_t *)((const char *)loader->profile + member->bound);
	return value < count + (member->kind != KP_MEMBER_INDEX) &&
	       store_number(address, member->size,
			    (uint32_t)(value - (member->kind == KP_MEMBER_OPTIONAL_INDEX)));
}

static bool fill(struct loader *loader, const struct kp_member *members,
		 const ProtobufCMessage *message, void *object)
{
	for (const struct kp_member *member = members; member->size; member++) {
		if (!store(loader, member, (const char *)message + member->field,
			   (char *)object + member->offset))
			return false;
	}
	return true;
}

static bool add_plain(struct loader *loader, const struct kp_part *part,
		      const ProtobufCMessage *message)
{
	char *address = (char *)loader->profile + part->offset;
	if (!part->item_size)
		return fill(loader, part->members, message, address);

	KP_VEC(char) list;
	memcpy(&list, address, sizeof list);
	if (list.count == list.capacity &&
	    !kp_vec_grow(&list.items, &list.capacity, list.count, 1, part->item_size))
		return false;
	memcpy(address, &list, sizeof list);
	void *item = memset(list.items + list.count * part->item_size, 0, part->item_size);
	bool ok = fill(loader, part->members, message, item);
	list.count++; /* even after a failure, so that what the item owns is freed */
	memcpy(address, &list, sizeof list);
	return ok;
}

static bool add_event(struct loader *loader, const void *message)
{
	struct kp_profile *profile = loader->profile;
	const Kprof__Event *saved = message;
	if (profile->event_count == KP_MAX_EVENTS || saved->kind > KP_EVENT_KIND_COUNT ||
	    saved->is_clock > 1)
		return false;
	struct kp_profile_event *event = &profile->events[profile->event_count++];
	if (!fill(loader, kp_event_members, message, event))
		return false;
	/* The first release did not save the kind. */
	event->kind = saved->kind       ? (enum kp_event_kind)(saved->kind - 1)
		      : saved->is_clock ? KP_EVENT_CPU_TIME
					: kp_probe_kind_of(event->name);
	return true;
}

static bool add_module(struct loader *loader, const void *message)
{
	const char *build_id = text_at(loader, ((const Kprof__Mapping *)message)->build_id);
	struct kp_module module = { 0 };
	return build_id && kp_build_id_parse(build_id, &module.build_id) &&
	       fill(loader, kp_module_members, message, &module) &&
	       kp_vec_push(&loader->profile->catalog.modules, module);
}

static bool load_aliases(struct loader *loader, const Kprof__Function *saved,
			 struct kp_function *function)
{
	if (saved->distinct_aliases > saved->n_alias || saved->n_alias > KP_MAX_ALIASES)
		return false;
	if (!saved->n_alias)
		return true;
	loader->entries += saved->n_alias;
	struct kp_aliases *aliases =
		kp_aliases_create(loader->profile->catalog.strings, (uint32_t)saved->n_alias,
				  (uint32_t)saved->distinct_aliases);
	for (size_t i = 0; aliases && i < saved->n_alias; i++) {
		if (!(aliases->names[i] = text_at(loader, saved->alias[i])))
			return false;
	}
	function->aliases = aliases;
	return aliases;
}

static bool add_function(struct loader *loader, const void *message)
{
	const Kprof__Function *saved = message;
	struct kp_function function = { .end = saved->start + saved->size };
	return !saved->origin ||
	       (kp_function_set_origin(&function, saved->origin) && function.end > saved->start &&
		fill(loader, kp_function_members, message, &function) &&
		load_aliases(loader, saved, &function) &&
		kp_vec_push(&loader->profile->functions, function));
}

static bool add_site(struct loader *loader, const void *message)
{
	struct kp_site site = { 0 };
	if (!fill(loader, kp_site_members, message, &site))
		return false;
	const struct kp_function *function =
		site.function == KP_NONE ? NULL : &loader->profile->functions.items[site.function];
	return (!function || (site.module != KP_NONE && site.address >= function->start &&
			      site.address < function->end)) &&
	       kp_vec_push(&loader->profile->sites, site);
}

static bool add_excerpt(struct loader *loader, const void *message)
{
	const Kprof__Excerpt *saved = message;
	kp_excerpts *excerpts = &loader->profile->excerpts;
	if (saved->n_label_step != saved->n_label_name ||
	    saved->n_mark_step != saved->n_mark_line ||
	    saved->start + saved->code.len <= saved->start ||
	    !kp_vec_push(excerpts, (struct kp_excerpt){ 0 }))
		return false;
	struct kp_excerpt *excerpt = kp_vec_last(excerpts);
	if (!fill(loader, kp_excerpt_members, message, excerpt) ||
	    !kp_vec_reserve(&excerpt->bytes, saved->code.len))
		return false;
	memcpy(excerpt->bytes.items, saved->code.data, saved->code.len);
	excerpt->bytes.count = saved->code.len;
	loader->text += saved->code.len;
	loader->entries += saved->n_label_step + saved->n_mark_step;

	bool ok = true;
	struct kp_operand_label label = { excerpt->start, NULL };
	for (size_t i = 0; ok && i < saved->n_label_step; i++) {
		label.address += saved->label_step[i];
		label.name = text_at(loader, saved->label_name[i]);
		ok = label.name && kp_vec_push(&excerpt->labels, label);
	}
	struct kp_line_mark mark = { excerpt->start, KP_NO_LINE };
	for (size_t i = 0; ok && i < saved->n_mark_step; i++) {
		mark.address += saved->mark_step[i];
		mark.line = (uint32_t)saved->mark_line[i];
		ok = saved->mark_line[i] <= loader->profile->lines.count &&
		     kp_vec_push(&excerpt->marks, mark);
	}
	return ok;
}

static bool add_bin(struct loader *loader, const void *message)
{
	const Kprof__Sample *saved = message;
	struct kp_profile *profile = loader->profile;
	size_t values = 2 * profile->event_count;
	struct kp_bin bin = { .key.callers = KP_NONE };
	if (!fill(loader, kp_key_members, message, &bin.key) || saved->n_value < values ||
	    !saved->n_location_id || bin.key.run >= KP_MAX(profile->parts.count, (size_t)1))
		return false;
	loader->too_deep |= saved->n_location_id > KP_MAX_STACK_DEPTH;
	bin.value = (struct kp_sample_value){ saved->value[2 * saved->event],
					      saved->value[2 * saved->event + 1],
					      saved->n_value > values ? saved->value[values] : 0 };
	for (size_t i = saved->n_location_id; i--;) {
		bin.key.site = (uint32_t)saved->location_id[i] - 1;
		if (saved->location_id[i] - 1 >= profile->sites.count ||
		    (i && !kp_stacks_add_frame(&loader->stacks,
					       (struct kp_frame){ bin.key.site, bin.key.callers },
					       &bin.key.callers)))
			return false;
	}
	return kp_vec_push(&profile->bins, bin);
}

static const struct {
	const char *field;
	bool (*add)(struct loader *loader, const void *message);
} special_parts[] = {
	{ "sample", add_bin },      { "location", add_site },   { "function", add_function },
	{ "idle_sample", add_bin }, { "excerpt", add_excerpt }, { "mapping", add_module },
	{ "event", add_event },
};

static bool add_message(struct loader *loader, const char *field, const ProtobufCMessage *message)
{
	for (size_t i = 0; i < KP_COUNT(special_parts); i++) {
		if (strcmp(special_parts[i].field, field) == 0)
			return special_parts[i].add(loader, message);
	}
	for (const struct kp_part *part = kp_plain_parts; part->field; part++) {
		if (strcmp(part->field, field) == 0)
			return add_plain(loader, part, message);
	}
	return true;
}

static bool add_field(struct loader *loader, const ProtobufCFieldDescriptor *descriptor,
		      const struct kp_wire_field *field)
{
	if (descriptor->type == PROTOBUF_C_TYPE_UINT64) {
		loader->complete |= strcmp(descriptor->name, "end") == 0;
		return field->type == KP_WIRE_NUMBER;
	}
	if (field->type != KP_WIRE_BYTES)
		return false;
	if (descriptor->type == PROTOBUF_C_TYPE_BYTES)
		return add_string(loader, field->bytes);

	ProtobufCMessage *message = protobuf_c_message_unpack(descriptor->descriptor, NULL,
							      field->bytes.left, field->bytes.at);
	bool ok = message && add_message(loader, descriptor->name, message);
	protobuf_c_message_free_unpacked(message, NULL);
	return ok;
}

/* If the last field added a line, computes how deeply the line is inlined. */
static bool check_inline_depth(struct loader *loader)
{
	const kp_lines *lines = &loader->profile->lines;
	if (loader->depths.count == lines->count)
		return true;
	uint32_t caller = kp_vec_last(lines)->caller;
	bool has_caller = caller != KP_NO_LINE && caller <= loader->depths.count;
	uint32_t depth = has_caller ? loader->depths.items[caller - 1] + 1 : 0;
	loader->too_deep |= depth > KP_MAX_INLINE_DEPTH;
	return kp_vec_push(&loader->depths, depth);
}

static enum kp_read_result load_field(struct loader *loader, const struct kp_wire_field *field)
{
	const ProtobufCFieldDescriptor *descriptor =
		field->id > INT32_MAX
			? NULL
			: protobuf_c_message_descriptor_get_field(&kprof__profile__descriptor,
								  (unsigned int)field->id);
	errno = 0;
	if (descriptor && !(add_field(loader, descriptor, field) && check_inline_depth(loader)))
		return errno == ENOMEM ? KP_READ_ERROR : KP_READ_DAMAGE;
	bool too_many = ++loader->entries + loader->stacks.frames.count > KP_MAX_ENTRIES;
	bool too_much = too_many || loader->too_deep || loader->text > KP_MAX_TEXT;
	return too_much ? KP_READ_TOO_MUCH : KP_READ_FIELD;
}

/* The first release saved the target only in words. */
static void infer_target_type(struct kp_run *run)
{
	static const char *const first_words[] = {
		[KP_TARGET_SYSTEM] = "whole system", [KP_TARGET_COMMAND] = "command ",
		[KP_TARGET_PIDS] = "pid ",           [KP_TARGET_NAMES] = "processes named ",
		[KP_TARGET_CGROUP] = "cgroup ",
	};
	for (size_t type = KP_TARGET_SYSTEM; type < KP_COUNT(first_words); type++) {
		if (!run->target_type && kp_starts_with(run->target, first_words[type]))
			run->target_type = (enum kp_target_type)type;
	}
}

static bool finish(struct loader *loader)
{
	struct kp_profile *profile = loader->profile;
	kp_stacks_take(&loader->stacks, &(kp_sites){ 0 }, &profile->frames);
	profile->warnings.count = KP_MIN(profile->warnings.count, (size_t)KP_MAX_WARNINGS);
	KP_EACH(line, &profile->lines) {
		if (!line->inlined != (line->caller == KP_NO_LINE))
			return false;
	}
	if (!profile->run.host || !profile->event_count)
		return false;
	infer_target_type(&profile->run);
	KP_EACH(part, &profile->parts)
		infer_target_type(part);
	/* Earlier releases saved only the path of a cgroup. */
	KP_EACH(cgroup, &profile->catalog.cgroups) {
		if (!kp_catalog_find_container(&profile->catalog, cgroup, cgroup->path))
			return false;
	}
	/* The first release did not save the name of the sampler. */
	if (!profile->coverage.sampler)
		profile->coverage.sampler = profile->coverage.traced ? "ptrace" : "perf";
	return true;
}

enum kp_read_result kp_load_fields(struct kp_wire_reader *reader, struct kp_profile *profile,
				   bool *complete)
{
	KP_AUTO(loader_deinit) struct loader loader = { .profile = profile };
	loader.stacks.frames = kp_dense_map_make(sizeof(struct kp_frame), sizeof(struct kp_frame));
	const uint64_t version_id = kp_top_field("version")->id;
	struct kp_wire_field field;
	enum kp_read_result result;
	do {
		result = kp_wire_reader_next(reader, &field);
		if (result == KP_READ_FIELD)
			result = field.id == version_id ? KP_READ_SECOND
							: load_field(&loader, &field);
	} while (result == KP_READ_FIELD);

	*complete = loader.complete;
	if (result == KP_READ_END && !loader.complete)
		result = KP_READ_TRUNCATED;
	bool usable = result == KP_READ_END || (result == KP_READ_TRUNCATED && profile->bins.count);
	return usable && !finish(&loader) ? KP_READ_DAMAGE : result;
}
