#include "session/sample/late_ticks.h"

#include <math.h>

#include "base/clock.h"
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

/* SWITCH records stay on for this long after a sign of a late tick, or longer after proof. If they
 * then stop, signs are ignored for a while. */
static const uint64_t after_sign = KP_SECOND, after_proof = 5 * KP_SECOND,
		      ignore_for = 5 * KP_SECOND;

struct kp_cpu_ticks {
	uint64_t due;      /* the time of the next tick; 0 if that is not known */
	uint64_t last;     /* the time of the last tick */
	uint64_t switched; /* the time of the last context switch */
};

struct place {
	struct place_key {
		uint64_t address, caller;
	} key;
	struct kp_tick_counts counts; /* since it was first late, or seemed to be */
	uint64_t signs;               /* how often it seemed to be late */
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
		.sees_every_tick = !attr->exclude_idle && !attr->inherit,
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
	if (record->cpu >= ticks->cpus.count)
		return;
	if (breaks_series)
		ticks->cpus.items[record->cpu].due = 0;
	else if (record->kind == KP_RECORD_SWITCH)
		ticks->cpus.items[record->cpu].switched = record->time;
}

void kp_late_ticks_steer(struct kp_late_ticks *ticks, struct kp_sampler *sampler, uint64_t now)
{
	bool wanted = now < ticks->switches_until;
	if (wanted == (ticks->switches_since != 0))
		return;
	/* Opening the events takes time, during which switches are still missed. */
	uint64_t began = kp_now();
	bool is_on = kp_sampler_report_switches(sampler, wanted);
	ticks->switches_since = is_on ? now + (kp_now() - began) : 0;
	ticks->switches_until = is_on ? ticks->switches_since + after_sign : now;
}

struct gap {
	uint64_t missed;  /* a whole number of periods */
	bool is_certain;  /* the same task had the CPU for all of that time */
	bool is_off_grid; /* after idle time, a tick also follows a gap, but it is on the grid */
};

static struct gap advance(struct kp_late_ticks *ticks, const struct kp_record *record)
{
	struct kp_cpu_ticks *cpu = &ticks->cpus.items[record->cpu];
	uint64_t period = ticks->period;
	/* No tick is early, so the earliest ticks show where the grid is. */
	uint64_t due = cpu->due ? KP_MIN(cpu->due, record->time) : record->time;
	uint64_t beyond_grid = (record->time - due) % period;
	uint64_t latest_due = record->time - beyond_grid;
	struct gap gap = { latest_due - due, ticks->sees_every_tick,
			   beyond_grid > period / ON_TIME_DIVISOR };
	if (ticks->switches_since && KP_MAX(cpu->last, cpu->switched) >= ticks->switches_since) {
		gap.missed =
			KP_MIN(gap.missed, kp_sub_sat(latest_due, cpu->switched) / period * period);
		gap.is_certain = true;
	}
	cpu->due = latest_due + period;
	cpu->last = record->time;
	return gap;
}

static void count_late_tick(struct kp_late_ticks *ticks, struct place *place, struct gap gap,
			    struct kp_resolved_sample *sample)
{
	if (!gap.is_certain) {
		bool is_heeded = !ticks->switches_since &&
				 sample->time > ticks->switches_until +
							(ticks->switches_until ? ignore_for : 0);
		if (++place->signs > 1 && is_heeded)
			ticks->switches_until = sample->time + after_sign;
		return;
	}
	if (++place->counts.late > 1 && ticks->switches_since)
		ticks->switches_until = KP_MAX(ticks->switches_until, sample->time + after_proof);
	place->missed += gap.missed;
	place->cpu_mask |= UINT64_C(1) << sample->cpu % MASK_BITS;
	size_t index = (size_t)(place - (struct place *)ticks->places.entries);
	sample->late = (struct kp_lateness){ (uint16_t)(index + 1), gap.missed };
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
	bool is_late = gap.missed && (gap.is_certain || gap.is_off_grid);
	if (sample->context != KP_CONTEXT_IDLE && gap.is_certain) {
		ticks->all.ticks++;
		ticks->all.late += is_late;
	}
	if (!kp_context_is_kernel_mode(sample->context))
		return true;

	/* A callchain starts with a marker and the address itself. */
	const struct kp_sample *hit = &record->sample;
	struct place_key key = { hit->address, hit->callchain_length > 2 ? hit->callchain[2] : 0 };
	bool may_add = is_late && ticks->places.count < MAX_PLACES;
	struct place *place = may_add ? kp_dense_map_insert(&ticks->places, &key)
				      : kp_dense_map_find(&ticks->places, &key);
	if (!place)
		return !may_add;
	place->counts.ticks += gap.is_certain;
	if (is_late)
		count_late_tick(ticks, place, gap, sample);
	return true;
}

/* By the Chernoff bound on the binomial distribution. At the least chance, three ticks suffice. */
static bool exceeds_chance(struct kp_tick_counts counts, double chance)
{
	double late = (double)counts.late;
	double on_time = (double)(counts.ticks - counts.late);
	double share = late / (double)(counts.ticks ?: 1);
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
	return fmin((double)ledger.missing(ledger.context, cpu_mask) / (double)missed, 1);
}

void kp_late_ticks_settle(struct kp_late_ticks *ticks, struct kp_time_ledger ledger,
			  kp_bin_list *bins)
{
	accept_places(ticks);
	double share = share_that_fits(ticks, ledger);
	KP_EACH(bin, bins) {
		if (bin->key.event != ticks->event || !ticks->places.count)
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
	kp_dense_map_clear(&ticks->places);
	ticks->all = (struct kp_tick_counts){ 0 };
}
