/* pfm.h - the vendors' names for hardware events, from libpfm4.
 *
 * libpfm4 goes by the model of the CPU, and never asks the kernel. That an event has an encoding
 * does not mean that it can be opened.
 */
#ifndef KP_CAPTURE_EVENTS_PFM_H
#define KP_CAPTURE_EVENTS_PFM_H

#include "capture/events/event.h"
#include "capture/events/known_events.h"

/* Fills in the attr and the rate. Returns 1 for a name of this CPU's, and 0 for any other; -1 if
 * what follows the name is wrong. */
int kp_pfm_encode(const char *name, struct kp_event *event, struct kp_error *err);

/* A model of CPU, other than this one, that has an event of this name; or NULL. */
const char *kp_pfm_other_model(const char *name);

/* This CPU's model, or NULL if libpfm4 does not know it. */
const char *kp_pfm_model(void);

/* Adds this CPU's events, one for each unit mask. */
void kp_pfm_list(struct kp_known_events *glossary);

#endif
