#include "session/probes/probes.h"

#include "base/macros.h"
#include "capture/uprobe/overhead.h"
#include "session/probes/discovery.h"
#include "session/probes/nested_alloc.h"
#include "session/probes/on_stop.h"

struct kp_prober {
	const struct kp_sampling *sampling;
	const struct kp_catalog *catalog;
	struct kp_members members;
	struct kp_lookout lookout;
	struct kp_idmap *nestings; /* by thread */
	struct kp_toll toll;
	struct kp_probing entered; /* in earlier profiles of the run */
};

KP_DEFINE_CLEANUP(struct kp_prober, kp_prober_destroy)

struct kp_prober *kp_prober_create(const struct kp_request *request, struct kp_plan *plan,
				   struct kp_space *space, struct kp_catalog *catalog,
				   struct kp_error *err)
{
	KP_AUTO(kp_prober_destroy_p) struct kp_prober *prober = calloc(1, sizeof *prober);
	if (!prober)
		return kp_no_memory_null(err);
	prober->sampling = &request->sampling;
	prober->catalog = catalog;
	prober->lookout.members = &prober->members;
	prober->nestings = kp_idmap_create(sizeof(struct kp_nesting));
	if (!prober->nestings)
		return kp_no_memory_null(err);
	if (kp_members_init(&prober->members, request, plan, space, catalog->strings, err) ||
	    kp_lookout_start(&prober->lookout, err))
		return NULL;
	plan->uprobes = prober->members.uprobes;
	return KP_TAKE(prober);
}

void kp_prober_destroy(struct kp_prober *prober)
{
	if (!prober)
		return;
	kp_members_deinit(&prober->members);
	kp_lookout_deinit(&prober->lookout);
	kp_idmap_destroy(prober->nestings);
	free(prober);
}

int kp_prober_arm(struct kp_prober *prober, struct kp_error *err)
{
	return prober ? kp_members_arm(&prober->members, err) : 0;
}

void kp_prober_calibrate(struct kp_prober *prober)
{
	if (!prober)
		return;
	uint32_t event = 0;
	while (!prober->sampling->events[event].probe)
		event++;
	prober->toll = kp_toll_measure(prober->members.uprobes, event);
}

int kp_prober_descriptor(const struct kp_prober *prober)
{
	return prober && prober->members.warden.pid ? prober->members.warden.channel : -1;
}

bool kp_prober_is_behind(const struct kp_prober *prober)
{
	if (!prober)
		return false;
	const struct kp_warden *warden = &prober->members.warden;
	return warden->notices_taken < warden->notices.count ||
	       kp_lookout_is_behind(&prober->lookout);
}

int kp_prober_serve(struct kp_prober *prober, struct kp_error *err)
{
	if (!prober)
		return 0;
	return kp_attend_to_holds(&prober->members, err)
		       ?: kp_lookout_pick_up(&prober->lookout, err);
}

int kp_prober_maintain(struct kp_prober *prober, struct kp_error *err)
{
	return prober ? kp_lookout_patrol(&prober->lookout, err) : 0;
}

int kp_prober_notice(struct kp_prober *prober, const struct kp_record *record, struct kp_error *err)
{
	if (!prober || !record->pid)
		return 0;
	if (record->kind == KP_RECORD_EXIT || (record->kind == KP_RECORD_NAME && record->name.exec))
		kp_idmap_remove(prober->nestings, record->tid);
	return kp_lookout_notice(&prober->lookout, record, err);
}

/* Without -g the copy of the stack is short, so only as much is kept as names the caller. */
static void keep_caller(const struct kp_catalog *catalog, enum kp_probe_kind kind,
			struct kp_place *place)
{
	kp_sites *callers = &place->callers;
	const struct kp_module *modules = catalog->modules.items;
	size_t inside = 0;
	while (inside < callers->count &&
	       kp_module_is_go_between(&modules[callers->items[inside].module],
				       &modules[place->site.module], kind == KP_PROBE_ALLOC))
		inside++;
	bool leads_out = inside < callers->count &&
			 modules[callers->items[inside].module].kind != KP_MODULE_MARK;
	callers->count = KP_MIN(callers->count, leads_out ? inside + 1 : 1);
}

int kp_prober_admit(struct kp_prober *prober, const struct kp_record *record,
		    struct kp_place *place, uint64_t *bytes)
{
	if (!prober)
		return 1;
	const struct kp_sampling *sampling = prober->sampling;
	enum kp_probe_kind kind = sampling->events[record->event].probe;
	if (!kind) {
		place->callers.count = sampling->stacks ? place->callers.count : 0;
		return 1;
	}
	struct kp_probe_tag tag;
	if (!kp_sample_tag(&record->sample, &tag) || tag.pid != record->pid ||
	    tag.spot >= prober->members.spotter.spots.count)
		return 0;
	struct kp_known_spot *spot = &prober->members.spotter.spots.items[tag.spot];
	spot->hits++;
	if (kind == KP_PROBE_ALLOC) {
		struct kp_nesting *nesting = kp_idmap_insert(prober->nestings, record->tid);
		if (!nesting)
			return -1;
		if (!kp_nesting_enter(nesting, &spot->at, &record->sample.user, place, bytes))
			return 0;
	}
	if (!sampling->stacks)
		keep_caller(prober->catalog, kind, place);
	return 1;
}

void kp_prober_release(struct kp_prober *prober)
{
	if (prober)
		kp_members_release(&prober->members);
}

void kp_prober_account_so_far(struct kp_prober *prober, struct kp_profile *profile)
{
	if (!prober)
		return;
	struct kp_probing sum = prober->members.probing;
	KP_EACH(spot, &prober->members.spotter.spots) {
		sum.calls += spot->hits;
		sum.toll += spot->hits *
			    (spot->at.emulated ? prober->toll.emulated : prober->toll.stepped);
	}
	sum.held += kp_uprobes_braked(prober->members.uprobes);
	const struct kp_probing *entered = &prober->entered;
	profile->probing = (struct kp_probing){
		.late_processes = sum.late_processes - entered->late_processes,
		.late_threads = sum.late_threads - entered->late_threads,
		.calls = sum.calls - entered->calls,
		.toll = sum.toll - entered->toll,
		.held = sum.held - entered->held,
	};
	prober->entered = sum;
}

int kp_prober_account(struct kp_prober *prober, struct kp_profile *profile, struct kp_error *err)
{
	if (!prober)
		return 0;
	kp_members_retire_all(&prober->members);
	kp_lookout_conclude(&prober->lookout);
	kp_prober_account_so_far(prober, profile);
	return kp_spotter_conclude(&prober->members.spotter, profile, err);
}
