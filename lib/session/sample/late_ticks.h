/* late_ticks.h - measure the time for which the kernel kept interrupts off.
 *
 * The timer cannot interrupt such code. A tick that falls due there arrives when interrupts are
 * turned back on, with the same callers on the stack, and the ticks that fell due meanwhile are
 * lost. Ticks are due on a fixed grid, so the time of the late tick gives their number.
 *
 * Steal time, a sleeping task and an idle CPU leave gaps too. These rules keep those out:
 *
 *  - A gap that holds a throttle or a lost record is ignored.
 *  - Unless the whole system is sampled, an idle CPU gives no ticks. A gap then counts only from
 * the last context switch. Records of those are costly, so they are asked for only while ticks seem
 *    to be late, and a gap without them is ignored.
 *  - A place, which is an address and its caller, must be late far more often than other code is.
 *    A hypervisor delays ticks anywhere, but interrupts are enabled at only a few instructions.
 *  - The gaps of those places are scaled down to the busy time that has no sample.
 *
 * The last two rules need the whole run. So each late hit is counted with its place and its gap,
 * and kp_late_ticks_settle() then keeps or removes the gaps.
 */
#ifndef KP_SESSION_SAMPLE_LATE_TICKS_H
#define KP_SESSION_SAMPLE_LATE_TICKS_H

#include "capture/sampler/sampler.h"
#include "profile/data/profile.h"

struct kp_late_ticks {
	uint32_t event; /* the timer, or KP_NONE */
	uint64_t period;
	bool sees_every_tick;
	uint64_t switches_since; /* when SWITCH records began; 0 while there are none */
	uint64_t switches_until; /* the time until which they are wanted */
	KP_VEC(struct kp_cpu_ticks) cpus;
	struct kp_dense_map places;
	struct kp_tick_counts {
		uint64_t ticks, late;
	} all;
};

/* `attr` is the timer's. An `event` of KP_NONE measures nothing. */
void kp_late_ticks_init(struct kp_late_ticks *ticks, uint32_t event,
			const struct perf_event_attr *attr);
void kp_late_ticks_deinit(struct kp_late_ticks *ticks); /* accepts a zeroed one */

/* Asks the sampler for SWITCH records, or stops them. Call it after each drain. */
void kp_late_ticks_steer(struct kp_late_ticks *ticks, struct kp_sampler *sampler, uint64_t now);

/* Takes each sample, in the target or not, and sets its `late`. False if memory ran out. */
bool kp_late_ticks_measure(struct kp_late_ticks *ticks, const struct kp_record *record,
			   struct kp_resolved_sample *sample);

/* Takes each record that is not a sample. */
void kp_late_ticks_on_record(struct kp_late_ticks *ticks, const struct kp_record *record);

/* Says how much busy time has no sample, and is told where late ticks have accounted for it. */
struct kp_time_ledger {
	/* The most time that can be missing on the CPUs whose number modulo 64 is in the mask. */
	uint64_t (*missing)(void *context, uint64_t cpu_mask);
	void (*recover)(void *context, const struct kp_bin *bin, uint64_t time);
	void *context;
};

/* Gives the bins of the places that pass the rules one more hit for each tick that they missed.
 * Then forgets the places, ready for the next interval. */
void kp_late_ticks_settle(struct kp_late_ticks *ticks, struct kp_time_ledger ledger,
			  kp_bin_list *bins);

#endif
