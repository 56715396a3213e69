#include "capture/sched/irq_state.h"

#include "base/macros.h"

/* Indexed by vector. The kernel keeps this numbering stable for tools. */
static const struct {
	const char *name;
	bool runs_timers;
} softirqs[] = {
	{ "HI", false },     { "TIMER", true },     { "NET_TX", false },  { "NET_RX", false },
	{ "BLOCK", false },  { "IRQ_POLL", false }, { "TASKLET", false }, { "SCHED", false },
	{ "HRTIMER", true }, { "RCU", false },
};

void kp_irq_state_apply(struct kp_irq_state *state, const struct kp_trace_format *format,
			const struct kp_record *sample)
{
	switch (sample->event) {
	case KP_TP_IRQ_ENTRY:
		snprintf(state->irq, sizeof state->irq, "%s",
			 kp_trace_string(&sample->sample, format->extra) ?: "");
		break;
	case KP_TP_IRQ_EXIT:
		state->irq[0] = '\0';
		break;
	case KP_TP_SOFTIRQ_ENTRY:
		state->softirq = kp_trace_number(&sample->sample, format->extra) + 1;
		break;
	default:
		state->in_timer = sample->event == KP_TP_TIMER_ENTRY;
	}
}

void kp_irq_state_explain(const struct kp_irq_state *state, const struct kp_trace_format *format,
			  struct kp_sched_event *event)
{
	const struct kp_sample *sample = &event->sample->sample;
	uint64_t context = kp_trace_number(sample, format->context);
	size_t softirq = state->softirq - 1;
	event->interrupt = "";
	if (context & KP_IN_NMI) {
		event->context = KP_WAKEUP_IRQ;
		event->interrupt = "NMI";
	} else if (context & KP_IN_HARDIRQ) {
		event->context = state->in_timer ? KP_WAKEUP_TIMER : KP_WAKEUP_IRQ;
		event->interrupt = state->irq;
	} else if (context & KP_IN_SOFTIRQ) {
		bool known = softirq < KP_COUNT(softirqs);
		event->context = known && softirqs[softirq].runs_timers ? KP_WAKEUP_TIMER
									: KP_WAKEUP_SOFTIRQ;
		event->interrupt = known ? softirqs[softirq].name : "";
	} else {
		event->context =
			kp_trace_number(sample, format->task) ? KP_WAKEUP_TASK : KP_WAKEUP_IDLE;
	}
}
