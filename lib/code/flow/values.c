#include "code/flow/values.h"

static const struct kp_value unknown = { KP_TERM_UNKNOWN, 0 };

void kp_values_deinit(struct kp_values *values)
{
	kp_vec_deinit(&values->terms);
}

void kp_values_reset(struct kp_values *values, uint8_t sp)
{
	values->sp = sp;
	values->store_count = values->terms.count = 0;
	for (uint32_t number = 0; number < KP_TERM_ZERO; number++)
		values->registers[number] = (struct kp_value){ number, 0 };
}

static struct kp_value derive(struct kp_values *values, struct kp_value from, bool loaded)
{
	uint32_t term = KP_FIRST_DERIVED_TERM + (uint32_t)values->terms.count;
	return kp_vec_push(&values->terms, (struct kp_term){ from, loaded })
		       ? (struct kp_value){ term, 0 }
		       : unknown;
}

static const struct kp_term *derived_term(const struct kp_values *values, struct kp_value value)
{
	return value.term < KP_FIRST_DERIVED_TERM
		       ? NULL
		       : &values->terms.items[value.term - KP_FIRST_DERIVED_TERM];
}

bool kp_values_loaded_from(const struct kp_values *values, struct kp_value value,
			   struct kp_value *address)
{
	const struct kp_term *term = derived_term(values, value);
	*address = term ? term->from : unknown;
	return term && term->loaded;
}

uint32_t kp_values_origin(const struct kp_values *values, struct kp_value value)
{
	const struct kp_term *term = derived_term(values, value);
	return term && !term->loaded ? term->from.term : value.term;
}

static struct kp_value near(struct kp_values *values, struct kp_value value)
{
	return derive(values, (struct kp_value){ kp_values_origin(values, value), 0 }, false);
}

struct kp_value kp_values_load(struct kp_values *values, struct kp_value address)
{
	for (size_t i = 0; i < values->store_count; i++) {
		if (kp_same_value(values->stores[i].address, address))
			return values->stores[i].value;
	}
	return derive(values, address, true);
}

/* Forgets the stores from `low` up to, but not including, `end`, which has the same term. */
static void forget_stores(struct kp_values *values, struct kp_value low, int64_t end)
{
	size_t kept = 0;
	for (size_t i = 0; i < values->store_count; i++) {
		struct kp_value at = values->stores[i].address;
		if (at.term != low.term || at.offset < low.offset || at.offset >= end)
			values->stores[kept++] = values->stores[i];
	}
	values->store_count = kept;
}

static void store(struct kp_values *values, struct kp_store written)
{
	forget_stores(values, written.address, written.address.offset + INT64_C(1));
	if (written.address.term != KP_TERM_UNKNOWN && written.value.term != KP_TERM_UNKNOWN &&
	    values->store_count < KP_MAX_STORES)
		values->stores[values->store_count++] = written;
}

static void apply_effect(struct kp_values *values, const struct kp_effect *effect)
{
	struct kp_value unused = unknown;
	struct kp_value *target =
		effect->target == KP_NO_REGISTER ? &unused : &values->registers[effect->target];
	struct kp_value base = effect->base == KP_NO_REGISTER ? (struct kp_value){ KP_TERM_ZERO, 0 }
							      : values->registers[effect->base];
	struct kp_value sum = kp_value_plus(base, effect->offset);
	int64_t amount = effect->kind == KP_EFFECT_SUBTRACT ? -(int64_t)base.offset : base.offset;
	switch (effect->kind) {
	case KP_EFFECT_SET:
		*target = sum;
		break;
	case KP_EFFECT_ADD:
	case KP_EFFECT_SUBTRACT:
		*target = base.term == KP_TERM_ZERO ? kp_value_plus(*target, amount)
						    : near(values, *target);
		break;
	case KP_EFFECT_ALIGN:
		*target = near(values, base);
		break;
	case KP_EFFECT_LOAD:
		*target = kp_values_load(values, sum);
		break;
	case KP_EFFECT_STORE:
		store(values, (struct kp_store){ sum, *target });
		break;
	default:
		*target = unknown;
	}
}

void kp_values_apply(struct kp_values *values, const struct kp_operation *operation)
{
	struct kp_value before = values->registers[values->sp];
	for (size_t i = 0; i < operation->effect_count; i++)
		apply_effect(values, &operation->effects[i]);
	struct kp_value after = values->registers[values->sp];
	if (after.term == before.term && after.offset > before.offset)
		forget_stores(values, before, after.offset);
}
