#include "session/sample/late_ticks.h"

#include <math.h>

#include "base/macros.h"

enum {
	MAX_PLACES = UINT16_MAX,
	/* A tick that is within this fraction of a period after a due time is on time. */
	ON_TIME_DIVISOR = 16,
	MASK_BITS = 64,
};

/* The share of a place's ticks that may be late by chance: a multiple of the share in other code,
 * within bounds. */
static const double chance_factor = 3, min_chance = 0.02, max_chance = 0.5;

static const double false_alarms = 1e-4; /* for each place */

/* If gaps may hold idle time or user time, at least this share of them must fit the ledger. */
static const double min_fit = 0.8;

struct kp_cpu_ticks {
	uint64_t due;  /* the time of the next tick; 0 if that is not known */
	uint64_t last; /* the time of the last tick */
	uint32_t tid;  /* the thread that it interrupted */
};

struct place {
	struct place_key {
		uint64_t address, caller;
	} key;
	struct kp_tick_counts counts; /* since its first late tick */
	uint64_t missed;
	uint64_t cpu_mask;
	bool accepted;
};

void kp_late_ticks_init(struct kp_late_ticks *ticks, uint32_t event,
			const struct perf_event_attr *attr)
{
	*ticks = (struct kp_late_ticks){
		.event = attr->sample_period && !attr->exclude_kernel ? event : KP_NONE,
		.period = attr->sample_period,
		.sees_every_tick = !attr->exclude_idle && !attr->exclude_user && !attr->inherit,
		.places = kp_dense_map_make(sizeof(struct place_key), sizeof(struct place)),
	};
}

void kp_late_ticks_deinit(struct kp_late_ticks *ticks)
{
	kp_vec_deinit(&ticks->cpus);
	kp_dense_map_deinit(&ticks->places);
}

void kp_late_ticks_on_record(struct kp_late_ticks *ticks, const struct kp_record *record)
{
	bool breaks_series = record->kind == KP_RECORD_LOST || record->kind == KP_RECORD_THROTTLE ||
			     record->kind == KP_RECORD_UNTHROTTLE;
	if (breaks_series && record->cpu < ticks->cpus.count)
		ticks->cpus.items[record->cpu].due = 0;
}

/* True if the CPU's last tick was in this thread, and the thread has had no tick elsewhere since.
 */
static bool has_stayed(const struct kp_late_ticks *ticks, const struct kp_record *record)
{
	const struct kp_cpu_ticks *here = &ticks->cpus.items[record->cpu];
	KP_EACH(cpu, &ticks->cpus) {
		if (cpu->tid == record->tid && cpu->last > here->last)
			return false;
	}
	return here->tid == record->tid;
}

struct gap {
	uint64_t missed; /* a whole number of periods */
	bool is_late;    /* after idle time, a tick also follows a gap, but it is on time */
};

static struct gap advance(struct kp_late_ticks *ticks, const struct kp_record *record)
{
	struct kp_cpu_ticks *cpu = &ticks->cpus.items[record->cpu];
	uint64_t period = ticks->period;
	/* No tick is early, so the earliest ticks show where the grid is. */
	uint64_t due = cpu->due ? KP_MIN(cpu->due, record->time) : record->time;
	uint64_t beyond_grid = (record->time - due) % period;
	uint64_t missed = record->time - due - beyond_grid;
	if (missed && !ticks->sees_every_tick && !has_stayed(ticks, record))
		missed = 0;
	*cpu = (struct kp_cpu_ticks){ record->time - beyond_grid + period, record->time,
				      record->tid };
	return (struct gap){ missed, missed && (ticks->sees_every_tick ||
						beyond_grid > period / ON_TIME_DIVISOR) };
}

bool kp_late_ticks_measure(struct kp_late_ticks *ticks, const struct kp_record *record,
			   struct kp_resolved_sample *sample)
{
	if (sample->event != ticks->event || record->cpu >= KP_MAX_CPUS)
		return true;
	while (ticks->cpus.count <= record->cpu) {
		if (!kp_vec_push(&ticks->cpus, (struct kp_cpu_ticks){ 0 }))
			return false;
	}
	struct gap gap = advance(ticks, record);
	if (sample->context == KP_CONTEXT_IDLE)
		return true;
	ticks->all.ticks++;
	ticks->all.late += gap.is_late;
	if (!kp_context_is_kernel_mode(sample->context))
		return true;

	/* A callchain starts with a marker and the address itself. */
	const struct kp_sample *hit = &record->sample;
	struct place_key key = { hit->address, hit->callchain_length > 2 ? hit->callchain[2] : 0 };
	bool may_add = gap.is_late && ticks->places.count < MAX_PLACES;
	struct place *place = may_add ? kp_dense_map_insert(&ticks->places, &key)
				      : kp_dense_map_find(&ticks->places, &key);
	if (!place)
		return !may_add;
	place->counts.ticks++;
	place->counts.late += gap.is_late;
	if (gap.missed) {
		place->missed += gap.missed;
		place->cpu_mask |= UINT64_C(1) << record->cpu % MASK_BITS;
		size_t index = (size_t)(place - (struct place *)ticks->places.entries);
		sample->late = (struct kp_lateness){ (uint16_t)(index + 1), gap.missed };
	}
	return true;
}

/* By the Chernoff bound on the binomial distribution. At the least chance, three ticks suffice. */
static bool exceeds_chance(struct kp_tick_counts counts, double chance)
{
	double late = (double)counts.late;
	double on_time = (double)(counts.ticks - counts.late);
	double share = late / (double)counts.ticks;
	double surprise = late * log(share / chance) +
			  (on_time > 0 ? on_time * log((1 - share) / (1 - chance)) : 0);
	return share > chance && exp(-surprise) < false_alarms;
}

static void exclude(struct kp_tick_counts *from, struct kp_tick_counts part)
{
	from->ticks -= part.ticks;
	from->late -= part.late;
}

static bool is_mostly_late(const struct place *place)
{
	return 2 * place->counts.late > place->counts.ticks &&
	       exceeds_chance(place->counts, min_chance);
}

static void accept_places(struct kp_late_ticks *ticks)
{
	struct kp_tick_counts ordinary = ticks->all;
	for (size_t i = 0; i < ticks->places.count; i++) {
		const struct place *place = kp_dense_map_at(&ticks->places, i);
		if (is_mostly_late(place))
			exclude(&ordinary, place->counts);
	}
	for (size_t i = 0; i < ticks->places.count; i++) {
		struct place *place = kp_dense_map_at(&ticks->places, i);
		struct kp_tick_counts others = ordinary;
		if (!is_mostly_late(place))
			exclude(&others, place->counts);
		double chance = chance_factor * (double)others.late / (double)(others.ticks + 1);
		place->accepted =
			exceeds_chance(place->counts, fmin(fmax(chance, min_chance), max_chance));
	}
}

/* The share of the accepted gaps that is busy time. The rest was stolen during them. */
static double share_that_fits(const struct kp_late_ticks *ticks, struct kp_time_ledger ledger)
{
	uint64_t missed = 0;
	uint64_t cpu_mask = 0;
	for (size_t i = 0; i < ticks->places.count; i++) {
		const struct place *place = kp_dense_map_at(&ticks->places, i);
		missed += place->accepted ? place->missed : 0;
		cpu_mask |= place->accepted ? place->cpu_mask : 0;
	}
	if (!missed)
		return 0;
	double share = fmin((double)ledger.missing(ledger.context, cpu_mask) / (double)missed, 1);
	return ticks->sees_every_tick || share >= min_fit ? share : 0;
}

void kp_late_ticks_settle(struct kp_late_ticks *ticks, struct kp_time_ledger ledger,
			  kp_bin_list *bins)
{
	if (!ticks->places.count)
		return;
	accept_places(ticks);
	double share = share_that_fits(ticks, ledger);
	KP_EACH(bin, bins) {
		if (bin->key.event != ticks->event)
			continue;
		const struct place *place =
			bin->key.late_place
				? kp_dense_map_at(&ticks->places, bin->key.late_place - 1)
				: NULL;
		uint64_t missed = kp_sub_sat(bin->value.weight / ticks->period, bin->value.hits);
		missed = place && place->accepted ? (uint64_t)round(share * (double)missed) : 0;
		bin->key.late_place = 0;
		bin->key.irqs_off |= missed > 0;
		bin->value.hits += missed;
		bin->value.weight = bin->value.hits * ticks->period;
		if (missed)
			ledger.recover(ledger.context, bin, missed * ticks->period);
	}
}
