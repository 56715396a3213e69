#include "profile/data/waits.h"

#include "base/macros.h"

/* Beyond this many rows, a sleeper's new wakers share one row. */
enum {
	MAX_ROWS = 1 << 18
};

_Static_assert(sizeof(struct kp_wait_pair) == 2 * sizeof(uint32_t) + sizeof(const char *),
	       "a pair is compared as bytes, so it has no padding");

int kp_waits_init(struct kp_waits *waits, const struct kp_wait_options *options, size_t bin_memory,
		  struct kp_error *err)
{
	*waits = (struct kp_waits){
		.options = options,
		.rows = kp_dense_map_make(sizeof(struct kp_wait_pair), sizeof(struct kp_wait_row)),
	};
	return kp_bins_init(&waits->bins, bin_memory) ? 0 : kp_no_memory(err);
}

static void free_stacks(struct kp_wait *wait)
{
	kp_vec_deinit(&wait->sleeper_stack);
	kp_vec_deinit(&wait->waker_stack);
}

static void truncate_list(kp_long_waits *list, size_t count)
{
	while (list->count > count)
		free_stacks(&list->items[--list->count].wait);
}

void kp_waits_deinit(struct kp_waits *waits)
{
	if (!waits->finished) {
		truncate_list(&waits->longest, 0);
		truncate_list(&waits->unfinished, 0);
	}
	kp_vec_deinit(&waits->longest);
	kp_vec_deinit(&waits->unfinished);
	kp_dense_map_deinit(&waits->rows);
	kp_bins_deinit(&waits->bins);
}

uint64_t kp_wait_class_start(size_t index)
{
	static const uint64_t steps[] = { 1, 2, 5 };
	if (!index--)
		return 0;
	uint64_t start = steps[index % KP_COUNT(steps)] * KP_MICROSECOND;
	for (size_t decade = index / KP_COUNT(steps); decade; decade--)
		start *= 10;
	return start;
}

static size_t class_of(uint64_t time)
{
	size_t index = 0;
	while (index + 1 < KP_WAIT_CLASSES && time >= kp_wait_class_start(index + 1))
		index++;
	return index;
}

void kp_wait_row_add(struct kp_wait_row *sum, const struct kp_wait_row *part)
{
	sum->wakeups += part->wakeups;
	sum->blocked += part->blocked;
	sum->blocked_max = KP_MAX(sum->blocked_max, part->blocked_max);
	sum->delay += part->delay;
	sum->delay_max = KP_MAX(sum->delay_max, part->delay_max);
}

static bool add_to_row(struct kp_waits *waits, const struct kp_wait *wait)
{
	struct kp_wait_pair other = { wait->pair.sleeper, KP_NONE, NULL };
	bool full = wait->ended && waits->rows.count >= MAX_ROWS &&
		    !kp_dense_map_find(&waits->rows, &wait->pair);
	struct kp_wait_row *row = kp_dense_map_insert(&waits->rows, full ? &other : &wait->pair);
	if (row)
		kp_wait_row_add(row, &(struct kp_wait_row){ .wakeups = wait->ended,
							    .blocked = wait->blocked,
							    .blocked_max = wait->blocked,
							    .delay = wait->delay,
							    .delay_max = wait->delay });
	return row;
}

static bool add_to_bin(struct kp_waits *waits, const struct kp_wait *wait)
{
	const kp_sites *stack = &wait->sleeper_stack;
	if (!stack->count)
		return true;
	struct kp_bin bin = { { .process = wait->process,
				.thread = wait->pair.sleeper,
				.cgroup = KP_NONE,
				.driver = KP_NONE,
				.cpu = KP_ANY_CPU,
				.context = KP_CONTEXT_KERNEL },
			      { .hits = 1, .weight = wait->blocked } };
	return kp_bins_add(&waits->bins, bin, stack->items,
			   &(kp_sites){ stack->items + 1, stack->count - 1, 0 });
}

static bool copy_wait(struct kp_long_wait *kept, const struct kp_wait *wait)
{
	struct kp_wait old = kept->wait;
	kept->wait = *wait;
	kept->wait.sleeper_stack =
		(kp_sites){ old.sleeper_stack.items, 0, old.sleeper_stack.capacity };
	kept->wait.waker_stack = (kp_sites){ old.waker_stack.items, 0, old.waker_stack.capacity };
	return kp_sites_append(&kept->wait.sleeper_stack, &wait->sleeper_stack) &&
	       kp_sites_append(&kept->wait.waker_stack, &wait->waker_stack);
}

static bool add_example(kp_long_waits *list, const struct kp_wait *wait)
{
	return kp_vec_push(list, (struct kp_long_wait){ 0 }) && copy_wait(kp_vec_last(list), wait);
}

static bool is_same_stack(const kp_sites *a, const kp_sites *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++) {
		if (a->items[i].module != b->items[i].module ||
		    a->items[i].address != b->items[i].address)
			return false;
	}
	return true;
}

static bool are_alike(const struct kp_wait *a, const struct kp_wait *b)
{
	return memcmp(&a->pair, &b->pair, sizeof a->pair) == 0 ||
	       (is_same_stack(&a->sleeper_stack, &b->sleeper_stack) &&
		is_same_stack(&a->waker_stack, &b->waker_stack));
}

/* Keeps only the longest of similar waits, which would crowd out informative ones. A new wait may
 * replace two: one with the same pair, and one with the same stacks. */
static bool keep_if_long(struct kp_waits *waits, const struct kp_wait *wait)
{
	kp_long_waits *list = &waits->longest;
	KP_EACH(kept, list) {
		if (kp_wait_length(&kept->wait) >= kp_wait_length(wait) &&
		    are_alike(&kept->wait, wait))
			return true;
	}
	size_t count = 0;
	KP_EACH(kept, list) {
		if (are_alike(&kept->wait, wait))
			free_stacks(&kept->wait);
		else
			list->items[count++] = *kept;
	}
	list->count = count;
	if (count < waits->options->examples)
		return add_example(list, wait);

	struct kp_long_wait *shortest = NULL;
	KP_EACH(kept, list) {
		if (!shortest || kp_wait_length(&kept->wait) < kp_wait_length(&shortest->wait))
			shortest = kept;
	}
	return !shortest || kp_wait_length(wait) <= kp_wait_length(&shortest->wait) ||
	       copy_wait(shortest, wait);
}

static bool keep_unfinished(struct kp_waits *waits, const struct kp_wait *wait)
{
	KP_EACH(kept, &waits->unfinished) {
		if (is_same_stack(&kept->wait.sleeper_stack, &wait->sleeper_stack)) {
			kept->others++;
			return wait->blocked <= kept->wait.blocked || copy_wait(kept, wait);
		}
	}
	return add_example(&waits->unfinished, wait);
}

bool kp_waits_add(struct kp_waits *waits, const struct kp_wait *wait)
{
	waits->partial += wait->partial;
	if (wait->ended) {
		waits->wakeups++;
		waits->blocked_histogram[class_of(wait->blocked)]++;
		waits->delay_histogram[class_of(wait->delay)]++;
	} else {
		waits->still_blocked++;
	}
	return add_to_row(waits, wait) && add_to_bin(waits, wait) &&
	       (!waits->options->examples ||
		(wait->ended ? keep_if_long : keep_unfinished)(waits, wait));
}

static int compare_pairs(const struct kp_wait_pair *a, const struct kp_wait_pair *b)
{
	int order = KP_COMPARE(a->sleeper, b->sleeper) ?: KP_COMPARE(a->waker, b->waker);
	return order ?: strcmp(a->cause ?: "", b->cause ?: "");
}

/* Rows without wakeups go last: an idle thread has waited longest, but matters least. */
static int by_row_time(const void *first, const void *second)
{
	const struct kp_wait_row *a = first;
	const struct kp_wait_row *b = second;
	int order = KP_COMPARE(!a->wakeups, !b->wakeups)
			    ?: KP_COMPARE(b->blocked + b->delay, a->blocked + a->delay);
	return order ?: compare_pairs(&a->pair, &b->pair);
}

static int by_length(const void *first, const void *second)
{
	const struct kp_wait *a = &((const struct kp_long_wait *)first)->wait;
	const struct kp_wait *b = &((const struct kp_long_wait *)second)->wait;
	return KP_COMPARE(kp_wait_length(b), kp_wait_length(a))
		       ?: compare_pairs(&a->pair, &b->pair);
}

/* Sorts a list, keeps its `max` longest waits, and adds the number of their frames to *frames. */
static void keep_longest(kp_long_waits *list, size_t max, size_t *frames)
{
	kp_vec_sort(list, by_length);
	truncate_list(list, max);
	KP_EACH(kept, list)
		*frames += kept->wait.sleeper_stack.count + kept->wait.waker_stack.count;
}

/* Makes a stack a slice of `sites`, which must have room, so that earlier slices stay valid. */
static void move_stack(kp_sites *stack, kp_sites *sites)
{
	kp_sites slice = { sites->items + sites->count, stack->count, 0 };
	kp_sites_append(sites, stack);
	kp_vec_deinit(stack);
	*stack = slice;
}

static void move_stacks(const kp_long_waits *list, kp_sites *sites)
{
	KP_EACH(kept, list) {
		move_stack(&kept->wait.sleeper_stack, sites);
		move_stack(&kept->wait.waker_stack, sites);
	}
}

bool kp_waits_finish(struct kp_waits *waits, struct kp_profile *profile)
{
	if (waits->rows.count)
		qsort(waits->rows.entries, waits->rows.count, waits->rows.entry_size, by_row_time);
	size_t frames = 0;
	keep_longest(&waits->longest, waits->options->examples, &frames);
	keep_longest(&waits->unfinished, waits->options->examples, &frames);

	if (!kp_profile_take_bins(profile, &waits->bins) ||
	    !kp_vec_reserve(&profile->sites, frames))
		return false;
	move_stacks(&waits->longest, &profile->sites);
	move_stacks(&waits->unfinished, &profile->sites);
	waits->finished = true;
	return true;
}
