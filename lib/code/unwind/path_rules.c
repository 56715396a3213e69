#include "code/unwind/path_rules.h"

static const struct kp_cfi_rule undefined = { .kind = KP_RULE_UNDEFINED };

static struct kp_cfi_rule make_rule(enum kp_cfi_rule_kind kind, uint32_t source, int64_t offset)
{
	if (offset != (int32_t)offset)
		return undefined;
	return (struct kp_cfi_rule){ .kind = (uint8_t)kind,
				     .source = (uint8_t)source,
				     .offset = (int32_t)offset };
}

static struct kp_cfi_rule loaded_plus(struct kp_cfi_rule rule, int32_t addend)
{
	rule.addend = addend;
	return rule;
}

static bool is_register(struct kp_value value)
{
	return value.term < KP_TERM_ZERO;
}

/* A function that aligns its frame may keep the old stack pointer there. */
static bool is_loaded_from_frame(const struct kp_values *values, const struct kp_abi *abi,
				 struct kp_value value, struct kp_value *slot)
{
	return kp_values_loaded_from(values, value, slot) &&
	       (slot->term == abi->sp || slot->term == abi->fp);
}

bool kp_path_switches_stack(const struct kp_values *values, const struct kp_abi *abi)
{
	struct kp_value origin = { kp_values_origin(values, values->registers[abi->sp]), 0 };
	struct kp_value slot;
	return !is_register(origin) && !is_loaded_from_frame(values, abi, origin, &slot);
}

static struct kp_cfi_rule rule_for_cfa(const struct kp_values *values, const struct kp_abi *abi,
				       struct kp_value cfa)
{
	struct kp_value slot;
	if (is_register(cfa))
		return make_rule(KP_RULE_REGISTER, cfa.term, cfa.offset);
	if (is_loaded_from_frame(values, abi, cfa, &slot))
		return loaded_plus(make_rule(KP_RULE_LOADED, slot.term, slot.offset), cfa.offset);
	return undefined;
}

static struct kp_cfi_rule rule_for_value(const struct kp_values *values, struct kp_value cfa,
					 uint8_t target, struct kp_value value)
{
	struct kp_value slot;
	if (kp_same_value(value, (struct kp_value){ target, 0 }))
		return make_rule(KP_RULE_SAME, 0, 0);
	if (is_register(value))
		return make_rule(KP_RULE_REGISTER, value.term, value.offset);
	if (value.offset || !kp_values_loaded_from(values, value, &slot))
		return undefined;
	if (slot.term == cfa.term)
		return make_rule(KP_RULE_SAVED, 0, (int64_t)slot.offset - cfa.offset);
	return is_register(slot) ? make_rule(KP_RULE_LOADED, slot.term, slot.offset) : undefined;
}

bool kp_rules_before_path(struct kp_values *values, const struct kp_abi *abi, uint8_t holder,
			  struct kp_cfi_rules *rules)
{
	bool on_stack = holder == abi->pc;
	struct kp_value sp = values->registers[abi->sp];
	struct kp_value cfa = kp_value_plus(sp, on_stack ? abi->word : 0);
	struct kp_value address = on_stack ? kp_values_load(values, sp) : values->registers[holder];
	*rules = (struct kp_cfi_rules){ .cfa = rule_for_cfa(values, abi, cfa),
					.return_register = abi->link };
	for (uint8_t number = 0; number < (uint8_t)KP_TERM_ZERO; number++) {
		if (abi->preserved >> number & 1)
			rules->of[number] =
				rule_for_value(values, cfa, number, values->registers[number]);
	}
	rules->of[abi->link] = rule_for_value(values, cfa, abi->link, address);

	/* The path itself wrote whatever is below the first stack pointer. */
	struct kp_value slot;
	if (kp_values_loaded_from(values, address, &slot) && slot.term == abi->sp &&
	    slot.offset < 0)
		return false;
	return rules->cfa.kind != KP_RULE_UNDEFINED &&
	       rules->of[abi->link].kind != KP_RULE_UNDEFINED;
}

/* Returns a rule of this kind for `value`, from one of `allowed` that has the same term. */
static struct kp_cfi_rule from_register(const struct kp_values *values, uint32_t allowed,
					enum kp_cfi_rule_kind kind, struct kp_value value)
{
	for (uint32_t number = 0; number < KP_TERM_ZERO; number++) {
		const struct kp_value *held = &values->registers[number];
		if (allowed >> number & 1 && held->term == value.term)
			return make_rule(kind, number, (int64_t)value.offset - held->offset);
	}
	return undefined;
}

static struct kp_cfi_rule from_stack(const struct kp_values *values, const struct kp_abi *abi,
				     struct kp_value value)
{
	for (size_t i = 0; i < values->store_count; i++) {
		const struct kp_store *store = &values->stores[i];
		if (store->value.term != value.term)
			continue;
		int32_t addend = kp_value_plus(value, -(int64_t)store->value.offset).offset;
		if (store->address.term == abi->sp && value.term != abi->sp && !addend)
			return make_rule(KP_RULE_SAVED, 0,
					 (int64_t)store->address.offset - kp_call_size(abi));
		struct kp_cfi_rule rule = from_register(values, 1U << abi->sp | 1U << abi->fp,
							KP_RULE_LOADED, store->address);
		if (rule.kind != KP_RULE_UNDEFINED)
			return loaded_plus(rule, addend);
	}
	return undefined;
}

static struct kp_cfi_rule either(struct kp_cfi_rule first, struct kp_cfi_rule second)
{
	return first.kind != KP_RULE_UNDEFINED ? first : second;
}

/* Returns where a value of the function's entry is now. The decoders miss some writes to registers,
 * so a copy on the stack is preferred. */
static struct kp_cfi_rule locate(const struct kp_values *values, const struct kp_abi *abi,
				 struct kp_value value)
{
	return either(from_stack(values, abi, value),
		      either(from_register(values, 1U << value.term, KP_RULE_REGISTER, value),
			     from_register(values, UINT32_MAX, KP_RULE_REGISTER, value)));
}

static bool has_frame_record(const struct kp_values *values, const struct kp_abi *abi)
{
	for (size_t i = 0; i < values->store_count; i++) {
		if (kp_same_value(values->stores[i].address, values->registers[abi->fp]))
			return kp_same_value(values->stores[i].value,
					     (struct kp_value){ abi->fp, 0 });
	}
	return false;
}

bool kp_rules_after_path(const struct kp_values *values, const struct kp_abi *abi,
			 struct kp_cfi_rules *rules)
{
	struct kp_value cfa = { abi->sp, kp_call_size(abi) };
	struct kp_cfi_rule by_sp = from_register(values, 1U << abi->sp, KP_RULE_REGISTER, cfa);
	struct kp_cfi_rule by_fp = from_register(values, 1U << abi->fp, KP_RULE_REGISTER, cfa);
	*rules = (struct kp_cfi_rules){
		/* With a frame pointer, the height of the stack may depend on the path. */
		.cfa = either(has_frame_record(values, abi) ? either(by_fp, by_sp)
							    : either(by_sp, by_fp),
			      locate(values, abi, cfa)),
		.return_register = abi->link,
	};
	for (uint8_t number = 0; number < (uint8_t)KP_TERM_ZERO; number++) {
		if (abi->preserved >> number & 1)
			rules->of[number] = locate(values, abi, (struct kp_value){ number, 0 });
	}
	rules->of[abi->link] = kp_call_size(abi)
				       ? make_rule(KP_RULE_SAVED, 0, -kp_call_size(abi))
				       : locate(values, abi, (struct kp_value){ abi->link, 0 });
	return rules->cfa.kind != KP_RULE_UNDEFINED &&
	       rules->of[abi->link].kind != KP_RULE_UNDEFINED;
}
