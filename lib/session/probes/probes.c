#include "session/probes/probes.h"

#include "base/macros.h"
#include "capture/uprobe/overhead.h"
#include "session/probes/discovery.h"
#include "session/probes/nested_alloc.h"
#include "session/probes/on_stop.h"

struct kp_probes {
	const struct kp_sampling *sampling;
	const struct kp_catalog *catalog;
	struct kp_probed_processes members;
	struct kp_discovery lookout;
	struct kp_idmap *nestings; /* by thread */
	struct kp_uprobe_overhead toll;
	struct kp_probe_stats entered; /* in earlier profiles of the run */
};

KP_DEFINE_CLEANUP(struct kp_probes, kp_probes_destroy)

struct kp_probes *kp_probes_create(const struct kp_request *request, struct kp_plan *plan,
				   struct kp_machine *space, struct kp_catalog *catalog,
				   struct kp_error *err)
{
	KP_AUTO(kp_probes_destroy_p) struct kp_probes *prober = calloc(1, sizeof *prober);
	if (!prober)
		return kp_no_memory_null(err);
	prober->sampling = &request->sampling;
	prober->catalog = catalog;
	prober->lookout.members = &prober->members;
	prober->nestings = kp_idmap_create(sizeof(struct kp_alloc_nesting));
	if (!prober->nestings)
		return kp_no_memory_null(err);
	if (kp_probed_processes_init(&prober->members, request, plan, space, catalog->strings,
				     err) ||
	    kp_discovery_start(&prober->lookout, err))
		return NULL;
	plan->uprobes = prober->members.uprobes;
	return KP_TAKE(prober);
}

void kp_probes_destroy(struct kp_probes *prober)
{
	if (!prober)
		return;
	kp_probed_processes_deinit(&prober->members);
	kp_discovery_deinit(&prober->lookout);
	kp_idmap_destroy(prober->nestings);
	free(prober);
}

int kp_probes_arm(struct kp_probes *prober, struct kp_error *err)
{
	return prober ? kp_probed_processes_arm(&prober->members, err) : 0;
}

void kp_probes_calibrate(struct kp_probes *prober)
{
	if (!prober)
		return;
	uint32_t event = 0;
	while (!kp_event_is_probe(&prober->sampling->events[event]))
		event++;
	prober->toll = kp_uprobe_overhead_measure(prober->members.uprobes, event);
}

int kp_probes_descriptor(const struct kp_probes *prober)
{
	return prober && prober->members.warden.pid ? prober->members.warden.channel : -1;
}

bool kp_probes_is_behind(const struct kp_probes *prober)
{
	if (!prober)
		return false;
	const struct kp_exec_tracer *warden = &prober->members.warden;
	return warden->notices_taken < warden->notices.count ||
	       kp_discovery_is_behind(&prober->lookout);
}

int kp_probes_service(struct kp_probes *prober, struct kp_error *err)
{
	if (!prober)
		return 0;
	return kp_handle_stops(&prober->members, err)
		       ?: kp_discovery_attach_pending(&prober->lookout, err);
}

int kp_probes_maintain(struct kp_probes *prober, struct kp_error *err)
{
	return prober ? kp_discovery_rescan(&prober->lookout, err) : 0;
}

int kp_probes_on_record(struct kp_probes *prober, const struct kp_record *record,
			struct kp_error *err)
{
	if (!prober || !record->pid)
		return 0;
	if (record->kind == KP_RECORD_EXIT || (record->kind == KP_RECORD_COMM && record->comm.exec))
		kp_idmap_remove(prober->nestings, record->tid);
	return kp_discovery_on_record(&prober->lookout, record, err);
}

/* Without -g the copy of the stack is short, so only as much is kept as names the caller. */
static void keep_caller(const struct kp_catalog *catalog, enum kp_event_kind kind,
			struct kp_resolved_sample *place)
{
	kp_sites *callers = &place->callers;
	const struct kp_module *modules = catalog->modules.items;
	size_t inside = 0;
	while (inside < callers->count &&
	       kp_module_is_wrapper(&modules[callers->items[inside].module],
				    &modules[place->site.module], kind == KP_EVENT_ALLOC))
		inside++;
	bool leads_out = inside < callers->count &&
			 modules[callers->items[inside].module].kind != KP_MODULE_MARKER;
	callers->count = KP_MIN(callers->count, leads_out ? inside + 1 : 1);
}

int kp_probes_filter(struct kp_probes *prober, const struct kp_record *record,
		     struct kp_resolved_sample *place)
{
	if (!prober)
		return 1;
	const struct kp_sampling *sampling = prober->sampling;
	enum kp_event_kind kind = sampling->events[record->event].kind;
	if (!kp_event_traits[kind].is_probe) {
		place->callers.count = sampling->stacks ? place->callers.count : 0;
		return 1;
	}
	struct kp_probe_tag tag;
	if (!kp_sample_tag(&record->sample, &tag) || tag.pid != record->pid ||
	    tag.point >= prober->members.spotter.spots.count)
		return 0;
	struct kp_cached_point *spot = &prober->members.spotter.spots.items[tag.point];
	spot->hits++;
	if (kind == KP_EVENT_ALLOC) {
		struct kp_alloc_nesting *nesting = kp_idmap_insert(prober->nestings, record->tid);
		if (!nesting)
			return -1;
		if (!kp_alloc_nesting_enter(nesting, &spot->at, &record->sample.user, place,
					    &place->value.bytes))
			return 0;
	}
	if (!sampling->stacks)
		keep_caller(prober->catalog, kind, place);
	return 1;
}

void kp_probes_release(struct kp_probes *prober)
{
	if (prober)
		kp_probed_processes_release(&prober->members);
}

void kp_probes_account_so_far(struct kp_probes *prober, struct kp_profile *profile)
{
	if (!prober)
		return;
	struct kp_probe_stats sum = prober->members.probing;
	KP_EACH(spot, &prober->members.spotter.spots) {
		sum.calls += spot->hits;
		sum.overhead += spot->hits *
				(spot->at.emulated ? prober->toll.emulated : prober->toll.stepped);
	}
	sum.stopped += kp_uprobes_throttled(prober->members.uprobes);
	const struct kp_probe_stats *entered = &prober->entered;
	profile->probe_stats = (struct kp_probe_stats){
		.late_processes = sum.late_processes - entered->late_processes,
		.late_threads = sum.late_threads - entered->late_threads,
		.calls = sum.calls - entered->calls,
		.overhead = sum.overhead - entered->overhead,
		.stopped = sum.stopped - entered->stopped,
	};
	prober->entered = sum;
}

int kp_probes_account(struct kp_probes *prober, struct kp_profile *profile, struct kp_error *err)
{
	if (!prober)
		return 0;
	kp_probed_processes_remove_all(&prober->members);
	kp_discovery_finish(&prober->lookout);
	kp_probes_account_so_far(prober, profile);
	return kp_point_cache_finish(&prober->members.spotter, profile, err);
}
