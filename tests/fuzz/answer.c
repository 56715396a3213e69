/* The reply of a worker that a hostile file has compromised. An input is one reply. */
#include "base/process/rpc.h"
#include "fuzz.h"
#include "symbolize/batch.h"

static struct kp_cursor unsent;

MOCK(kp_rpc_call, int)
(struct kp_rpc *rpc, size_t request, struct kp_cursor *reply, struct kp_error *err)
{
	(void)rpc, (void)request;
	*reply = unsent;
	return KP_TAKE(unsent.at) ? 0 : kp_fail(err, 0, "it ended");
}

/* Makes a profile from the reply, with hits at each queried address. */
static void build_profile(struct kp_profile *profile, struct kp_lookup *lookup)
{
	uint32_t module = kp_catalog_add_module(&profile->catalog, KP_MODULE_FILE, "a", "/a");
	insist(module != KP_NONE);
	profile->catalog.modules.items[module].problem = lookup->problem;
	profile->catalog.modules.items[module].stripped = lookup->stripped;
	KP_EACH(query, &lookup->queries) {
		struct kp_site site = { .address = query->address,
					.module = module,
					.function = query->function,
					.line = query->line };
		struct kp_bin bin = { { .site = (uint32_t)profile->sites.count,
					.callers = KP_NONE,
					.process = KP_NONE,
					.thread = KP_NONE,
					.cgroup = KP_NONE,
					.driver = KP_NONE },
				      { .hits = 100, .weight = 100 } };
		insist(kp_vec_push(&profile->sites, site) && kp_vec_push(&profile->bins, bin));
	}
	insist(kp_batch_merge_reply(profile, lookup));
}

FUZZ(in)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	KP_AUTO(kp_lookup_deinit) struct kp_lookup lookup = { .kind = KP_LOOKUP_BINARY };
	struct kp_error err;
	insist(kp_profile_init(&profile, &err) == 0);
	profile.run = (struct kp_run){
		.host = "", .kernel = "", .machine = "", .command_line = "", .target = ""
	};
	profile.events[profile.event_count++] =
		(struct kp_profile_event){ .name = "event", .rate.period = 1 };
	lookup.name = "a";
	for (uint64_t address = 0x1000; address < 0x1040; address += 0x10)
		insist(kp_vec_push(&lookup.queries,
				   (struct kp_address_query){ .address = address }));

	unsent = in;
	kp_lookups_run(&lookup, 1, NULL, profile.catalog.strings, (struct kp_lookup_progress){ 0 });
	build_profile(&profile, &lookup);
	check_some_report(&profile, digest(in.at, in.left));
}
