/* What a worker sends back, if a file has taken it over. An input is its one message. */
#include "base/process/rpc.h"
#include "fuzz.h"
#include "symbolize/lines.h"

static struct kp_cursor unsent;

MOCK(kp_rpc_call, int)
(struct kp_rpc *rpc, size_t request, struct kp_cursor *reply, struct kp_error *err)
{
	(void)rpc, (void)request;
	*reply = unsent;
	return KP_TAKE(unsent.at) ? 0 : kp_fail(err, 0, "it ended");
}

/* Makes a profile of the answer, with a hit at each probe. */
static void take_answer(struct kp_profile *profile, struct kp_lookup *lookup)
{
	uint32_t module = kp_catalog_add_module(&profile->catalog, KP_MODULE_FILE, "a", "/a");
	insist(module != KP_NONE);
	profile->catalog.modules.items[module].problem = lookup->problem;
	profile->catalog.modules.items[module].stripped = lookup->stripped;
	KP_EACH(probe, &lookup->queries) {
		struct kp_site site = { .address = probe->address,
					.module = module,
					.function = probe->function,
					.line = probe->line };
		struct kp_bin bin = { { .site = (uint32_t)profile->sites.count,
					.callers = KP_NONE,
					.process = KP_NONE,
					.thread = KP_NONE,
					.cgroup = KP_NONE,
					.driver = KP_NONE },
				      { .hits = 100, .weight = 100 } };
		insist(kp_vec_push(&profile->sites, site) && kp_vec_push(&profile->bins, bin));
	}
	KP_EACH(function, &lookup->functions)
		insist(kp_vec_push(&profile->functions, *function));
	KP_EACH(clue, &lookup->clues)
		insist(kp_vec_push(&profile->clues, *clue));
	insist(kp_lines_take(profile, lookup, 0));
}

FUZZ(in)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	KP_AUTO(kp_lookup_deinit) struct kp_lookup lookup = kp_lookup_make(KP_LOOKUP_BINARY);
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
	kp_lookups_run(&lookup, 1, profile.catalog.strings, (struct kp_lookup_progress){ 0 });
	take_answer(&profile, &lookup);
	check_some_report(&profile, digest(in.at, in.left));
}
