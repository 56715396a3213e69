/* probes.h - keep probes in every process of the target, from before its first call.
 *
 * This is all that a session sees of probes: it turns their samples into hits, and accounts for
 * what they missed and cost. members.h has the processes, which holds.h and lookout.h keep up with.
 */
#ifndef KP_SESSION_PROBES_PROBES_H
#define KP_SESSION_PROBES_PROBES_H

#include "session/common/request.h"
#include "space/machine.h"

struct kp_probes;

/* Begins to follow the target, and gives the plan what its outlets connect to. The arguments must
 * outlive the prober. */
struct kp_probes *kp_probes_create(const struct kp_request *request, struct kp_plan *plan,
				   struct kp_machine *space, struct kp_catalog *catalog,
				   struct kp_error *err);

/* The rest all accept NULL, and then do nothing. */
void kp_probes_destroy(struct kp_probes *prober);

/* Places the probes; until then the target is not slowed. Call it before sampling starts, and the
 * second just after. */
int kp_probes_arm(struct kp_probes *prober, struct kp_error *err);
void kp_probes_calibrate(struct kp_probes *prober);

/* Readable when a thread is being held; or -1. */
int kp_probes_descriptor(const struct kp_probes *prober);

/* True if there is work that the descriptor does not announce. */
bool kp_probes_is_behind(const struct kp_probes *prober);

/* Attends to the threads and to that work. Fails if it turns out that a function does not exist. */
int kp_probes_service(struct kp_probes *prober, struct kp_error *err);

/* Looks for what no hold announces. Call it a few times a second. */
int kp_probes_maintain(struct kp_probes *prober, struct kp_error *err);

/* Takes each record other than a sample. */
int kp_probes_on_record(struct kp_probes *prober, const struct kp_record *record,
			struct kp_error *err);

/* Takes each of the target's samples, and may shorten its stack and set its bytes. Returns 1 if it
 * is a hit, 0 if not, and -1 if memory ran out. */
int kp_probes_filter(struct kp_probes *prober, const struct kp_record *record,
		     struct kp_resolved_sample *place);

/* Lets the target go, without its probes. */
void kp_probes_release(struct kp_probes *prober);

/* Enters what the probes have missed and cost since the last call, while they stay in place. */
void kp_probes_account_so_far(struct kp_probes *prober, struct kp_profile *profile);

/* After the last record, enters what the probes missed and cost. Fails if nothing was found to
 * probe, and there is no other event. */
int kp_probes_account(struct kp_probes *prober, struct kp_profile *profile, struct kp_error *err);

#endif
