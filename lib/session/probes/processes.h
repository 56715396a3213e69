/* processes.h - the processes of the target that have probes, and what it takes to give them some.
 *
 * holds.h and lookout.h decide when a process joins, has mapped more, or has gone.
 */
#ifndef KP_SESSION_PROBES_PROCESSES_H
#define KP_SESSION_PROBES_PROCESSES_H

#include "base/containers/idmap.h"
#include "capture/uprobe/exec_tracer.h"
#include "session/probes/process.h"
#include "space/machine.h"

struct kp_members {
	const struct kp_target *target;
	struct kp_space *space;
	struct kp_uprobes *uprobes;
	struct kp_warden warden;
	struct kp_spotter spotter;
	struct kp_idmap *processes; /* struct kp_probed */
	bool armed, command_started;
	struct kp_probing
		probing; /* who was late, and how long threads were held; over the whole run */
};

/* Takes zeroed members, and starts the warden. The arguments must outlive them. */
int kp_members_init(struct kp_members *members, const struct kp_request *request,
		    const struct kp_plan *plan, struct kp_space *space, struct kp_strings *strings,
		    struct kp_error *err);
void kp_members_deinit(struct kp_members *members); /* accepts zeroed members */

/* The process that had this number at some time, or has it now; or NULL. */
struct kp_probed *kp_members_find_at(const struct kp_members *members, pid_t pid, uint64_t time);
struct kp_probed *kp_members_find(const struct kp_members *members, pid_t pid);

/* NULL if memory ran out. */
struct kp_probed *kp_members_add(struct kp_members *members, pid_t pid, bool by_descent, bool held);

/* Gives every member its probes. Until then an update does nothing, and nobody is late. */
int kp_members_arm(struct kp_members *members, struct kp_error *err);

/* Gives a process the probes for its new files. `in_time` says that it has run none of the code
 * that it has mapped since the last update. */
int kp_members_update(struct kp_members *members, struct kp_probed *process, bool in_time,
		      struct kp_error *err);

void kp_members_begin_program(struct kp_members *members, struct kp_probed *process);
void kp_members_mark_late(struct kp_members *members, struct kp_probed *process);

/* Moves its probes to a thread other than the one that they hang on. False if there is none. */
bool kp_members_move_anchor(struct kp_members *members, struct kp_probed *process);

/* True if it is no longer of the target. */
bool kp_members_has_left(const struct kp_members *members, const struct kp_probed *process);

/* For a process that has ended or left. It can still be found at earlier times. Accepts NULL. */
void kp_members_retire(struct kp_members *members, struct kp_probed *process);
void kp_members_retire_all(struct kp_members *members);

/* Lets them all go, without their probes. */
void kp_members_release(struct kp_members *members);

#endif
