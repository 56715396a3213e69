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

struct kp_probed_processes {
	const struct kp_target *target;
	struct kp_machine *space;
	struct kp_uprobes *uprobes;
	struct kp_exec_tracer warden;
	struct kp_point_cache spotter;
	struct kp_idmap *processes; /* struct kp_probed_process */
	bool armed, command_started;
	struct kp_probe_stats
		probing; /* who was late, and how long threads were held; over the whole run */
};

/* Takes zeroed members, and starts the warden. The arguments must outlive them. */
int kp_probed_processes_init(struct kp_probed_processes *members, const struct kp_request *request,
			     const struct kp_plan *plan, struct kp_machine *space,
			     struct kp_strings *strings, struct kp_error *err);
void kp_probed_processes_deinit(struct kp_probed_processes *members); /* accepts zeroed members */

/* The process that had this number at some time, or has it now; or NULL. */
struct kp_probed_process *kp_probed_processes_find_at(const struct kp_probed_processes *members,
						      pid_t pid, uint64_t time);
struct kp_probed_process *kp_probed_processes_find(const struct kp_probed_processes *members,
						   pid_t pid);

/* NULL if memory ran out. */
struct kp_probed_process *kp_probed_processes_add(struct kp_probed_processes *members, pid_t pid,
						  bool by_descent, bool held);

/* Gives every member its probes. Until then an update does nothing, and nobody is late. */
int kp_probed_processes_arm(struct kp_probed_processes *members, struct kp_error *err);

/* Gives a process the probes for its new files. `in_time` says that it has run none of the code
 * that it has mapped since the last update. */
int kp_probed_processes_update(struct kp_probed_processes *members,
			       struct kp_probed_process *process, bool in_time,
			       struct kp_error *err);

void kp_probed_processes_begin_program(struct kp_probed_processes *members,
				       struct kp_probed_process *process);
void kp_probed_processes_mark_late(struct kp_probed_processes *members,
				   struct kp_probed_process *process);

/* Moves its probes to a thread other than the one that they hang on. False if there is none. */
bool kp_probed_processes_move_anchor(struct kp_probed_processes *members,
				     struct kp_probed_process *process);

/* True if it is no longer of the target. */
bool kp_probed_processes_has_left(const struct kp_probed_processes *members,
				  const struct kp_probed_process *process);

/* For a process that has ended or left. It can still be found at earlier times. Accepts NULL. */
void kp_probed_processes_remove(struct kp_probed_processes *members,
				struct kp_probed_process *process);
void kp_probed_processes_remove_all(struct kp_probed_processes *members);

/* Lets them all go, without their probes. */
void kp_probed_processes_release(struct kp_probed_processes *members);

#endif
