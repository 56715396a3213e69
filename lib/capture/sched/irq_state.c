#include "capture/sched/irq_state.h"

#include "base/macros.h"

/* The kernel keeps this numbering for the sake of tools. */
static const struct {
	const char *name;
	bool runs_timers;
} softirqs[] = {
	{ "HI", false },     { "TIMER", true },     { "NET_TX", false },  { "NET_RX", false },
	{ "BLOCK", false },  { "IRQ_POLL", false }, { "TASKLET", false }, { "SCHED", false },
	{ "HRTIMER", true }, { "RCU", false },
};

void kp_irq_state_apply(struct kp_irq_state *serving, const struct kp_trace_format *format,
			const struct kp_record *sample)
{
	switch (sample->event) {
	case KP_TP_IRQ_ENTRY:
		snprintf(serving->irq, sizeof serving->irq, "%s",
			 kp_trace_string(&sample->sample, format->subject) ?: "");
		break;
	case KP_TP_IRQ_EXIT:
		serving->irq[0] = '\0';
		break;
	case KP_TP_SOFTIRQ_ENTRY:
		serving->softirq = kp_trace_number(&sample->sample, format->subject) + 1;
		break;
	default:
		serving->in_timer = sample->event == KP_TP_TIMER_ENTRY;
	}
}

void kp_irq_state_explain(const struct kp_irq_state *serving, const struct kp_trace_format *format,
			  struct kp_sched_event *turn)
{
	const struct kp_sample *sample = &turn->sample->sample;
	uint64_t context = kp_trace_number(sample, format->context);
	size_t softirq = serving->softirq - 1;
	turn->interrupt = "";
	if (context & KP_IN_NMI) {
		turn->context = KP_WAKEUP_IRQ;
		turn->interrupt = "NMI";
	} else if (context & KP_IN_HARDIRQ) {
		turn->context = serving->in_timer ? KP_WAKEUP_TIMER : KP_WAKEUP_IRQ;
		turn->interrupt = serving->irq;
	} else if (context & KP_IN_SOFTIRQ) {
		bool known = softirq < KP_COUNT(softirqs);
		turn->context = known && softirqs[softirq].runs_timers ? KP_WAKEUP_TIMER
								       : KP_WAKEUP_SOFTIRQ;
		turn->interrupt = known ? softirqs[softirq].name : "";
	} else {
		turn->context =
			kp_trace_number(sample, format->task) ? KP_WAKEUP_TASK : KP_WAKEUP_IDLE;
	}
}
