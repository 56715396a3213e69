/* merged_runs.c - the section that lists the runs of a merged profile, and the hits of each. */
#include "report/text/section.h"

enum {
	DEFAULT_RUNS = 10
};

struct share {
	const struct kp_run *run;
	uint64_t hits, weight, kernel_weight; /* of the main event */
};

typedef KP_VEC(struct share) shares;

/* Lists the runs in their order. False if memory ran out. */
static bool sum_runs(const struct kp_view *view, shares *list)
{
	KP_EACH(run, &view->profile->parts) {
		if (!kp_vec_push(list, (struct share){ .run = run }))
			return false;
	}
	KP_EACH(bin, &view->profile->bins) {
		if (!kp_view_has_bin(view, bin) || bin->key.event != view->main_event ||
		    bin->key.run >= list->count)
			continue;
		struct share *share = &list->items[bin->key.run];
		uint64_t weight = bin->value.weight;
		share->hits += bin->value.hits;
		share->weight += weight;
		share->kernel_weight += kp_context_is_kernel_mode(bin->key.context) ? weight : 0;
	}
	return true;
}

static int by_weight(const void *first, const void *second)
{
	const struct share *a = first;
	const struct share *b = second;
	return KP_COMPARE(b->weight, a->weight) ?: KP_COMPARE(a->run, b->run);
}

void kp_write_runs(const struct kp_view *view, struct kp_writer *writer)
{
	static const struct kp_text_column columns[] = {
		{ "Host", KP_COLUMN_NAME },      { "Linux", KP_COLUMN_NAME | KP_COLUMN_MINOR },
		{ "CPUs", KP_COLUMN_NUMBER },    { "Started", KP_COLUMN_LABEL },
		{ "Time", KP_COLUMN_NUMBER },    { "Hits", KP_COLUMN_NUMBER },
		{ "% Total", KP_COLUMN_NUMBER }, { "% Kernel", KP_COLUMN_NUMBER },
	};
	KP_AUTO_VEC shares list = { 0 };
	writer->failed |= !sum_runs(view, &list);
	if (!list.count)
		return;
	kp_vec_sort(&list, by_weight);
	size_t listed = KP_MIN(list.count, view->options->top ?: DEFAULT_RUNS);

	struct kp_text_table table = KP_TEXT_TABLE(writer, columns);
	fputc('\n', writer->out);
	uint64_t whole = view->totals[view->main_event].weight;
	for (const struct share *share = list.items; share < list.items + listed; share++) {
		kp_text_table_text(&table, *share->run->host ? share->run->host : KP_UNKNOWN);
		kp_text_table_text(&table, share->run->kernel);
		kp_text_table_count(&table, share->run->cpu_count);
		kp_text_table_number(&table, kp_format_date(share->run->started));
		kp_text_table_number(&table, kp_format_time(share->run->duration));
		kp_text_table_count(&table, share->hits);
		kp_text_table_percent(&table, kp_percent(share->weight, whole));
		kp_text_table_percent(&table, kp_percent(share->kernel_weight, whole));
	}
	if (listed < list.count) {
		kp_text_table_printf(&table, "(%zu more)", list.count - listed);
		kp_text_table_end_row(&table);
	}
	kp_text_table_finish(&table);
	if (view->profile->event_count > 1)
		kp_writer_paragraph(writer, (struct kp_paragraph){ 0 }, "These hits are of %s.",
				    view->profile->events[view->main_event].name);
}
