/* pfm.h - the vendors' names for hardware events, from libpfm4.
 *
 * libpfm4 uses only the CPU model and never asks the kernel, so an encoded event may fail to open.
 */
#ifndef KP_CAPTURE_EVENTS_PFM_H
#define KP_CAPTURE_EVENTS_PFM_H

#include "capture/events/event.h"
#include "capture/events/known_events.h"

/* Sets the attr and the rate. Returns 1 if this CPU has the name, 0 if it does not, and -1 if the
 * name's unit masks or modifiers are invalid. */
int kp_pfm_encode(const char *name, struct kp_event *event, struct kp_error *err);

/* Returns another CPU model that has an event of this name, or NULL. */
const char *kp_pfm_other_model(const char *name);

/* This CPU's model, or NULL if libpfm4 does not know it. */
const char *kp_pfm_model(void);

/* Adds this CPU's events, one for each unit mask. */
void kp_pfm_list(struct kp_known_events *known);

#endif
