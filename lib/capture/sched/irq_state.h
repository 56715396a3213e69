/* irq_state.h - which interrupt each CPU is serving, so that a wakeup can be put down to it. */
#ifndef KP_CAPTURE_SCHED_IRQ_STATE_H
#define KP_CAPTURE_SCHED_IRQ_STATE_H

#include "capture/sched/sched_event.h"
#include "capture/sched/tracepoints.h"

/* A zeroed one knows of none. */
struct kp_irq_state {
	char irq[KP_NAME_SIZE]; /* the handler that is running, or "" */
	bool in_timer;
	uint64_t softirq; /* the last to have begun, plus one */
};

/* Takes a sample of one of the taps on interrupts, from the CPU that `serving` is for. */
void kp_irq_state_apply(struct kp_irq_state *serving, const struct kp_trace_format *format,
			const struct kp_record *sample);

/* Sets the turn's context and interrupt, from its sample. */
void kp_irq_state_explain(const struct kp_irq_state *serving, const struct kp_trace_format *format,
			  struct kp_sched_event *turn);

#endif
