/* irq_state.h - track which interrupt a CPU is serving, to attribute a wakeup to that interrupt. */
#ifndef KP_CAPTURE_SCHED_IRQ_STATE_H
#define KP_CAPTURE_SCHED_IRQ_STATE_H

#include "capture/sched/sched_event.h"
#include "capture/sched/tracepoints.h"

/* The state of one CPU. Zeroed, it means that no interrupt has been seen. */
struct kp_irq_state {
	char irq[KP_NAME_SIZE]; /* the handler that is running, or "" */
	bool in_timer;
	uint64_t softirq; /* the vector of the last softirq to begin, plus one */
};

/* Updates the state from a sample of an irq, softirq or hrtimer tracepoint on its CPU. */
void kp_irq_state_apply(struct kp_irq_state *state, const struct kp_trace_format *format,
			const struct kp_record *sample);

/* Sets the context and the interrupt of a wakeup, from its sample and the CPU's state. */
void kp_irq_state_explain(const struct kp_irq_state *state, const struct kp_trace_format *format,
			  struct kp_sched_event *event);

#endif
