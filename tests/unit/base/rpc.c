/* A request that crashes the worker, or sends what it must not, fails alone. */
#include "unit.h"

#include <signal.h>

#include "base/clock.h"
#include "base/process/rpc.h"

/* The context is a string, with a letter for what each request does. */
static void serve(void *context, size_t request, struct kp_reply *reply)
{
	char action = ((const char *)context)[request];
	if (action == 'k')
		raise(SIGKILL);
	if (action == 'p') {
		reply->next_progress = 0;
		kp_reply_progress(reply, 1);
	}
	kp_put_number(request, reply->out);
}

TEST(a_failed_request_does_not_affect_the_next)
{
	char actions[] = "-k-p-";
	KP_AUTO(kp_rpc_stop)
	struct kp_rpc rpc = { serve, actions, strlen(actions), .timeout = 60 * KP_SECOND };
	for (size_t i = 0; actions[i]; i++) {
		struct kp_cursor reply;
		struct kp_error err;
		int status = kp_rpc_call(&rpc, i, &reply, &err);
		assert_int_equal(status, actions[i] == '-' ? 0 : -1);
		if (status)
			assert_contains(err.text, actions[i] == 'k' ? "crashed" : "garbled");
		else
			assert_int_equal(kp_cursor_u64(&reply), i);
	}
}

RUN_TESTS(cmocka_unit_test(a_failed_request_does_not_affect_the_next))
