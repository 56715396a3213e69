/* stream SAMPLES CPUS PROCESSES MAPPINGS ADDRESSES DEPTH: writes a synthetic perf.data.
 *
 * Each CPU runs one process at a time, and is sampled every millisecond. All processes are forked
 * from a parent that has the mappings. Each exits after its share of the samples; if there are few,
 * they are time-sliced instead. As in real code, a few addresses get most of the hits. A sample has
 * DEPTH callers, drawn from the same distribution.
 */
#include <linux/perf_event.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers/hash.h"
#include "base/macros.h"

enum {
	RECORD_ATTR = 64,
	RECORD_FINISHED_ROUND = 68,
	PARENT = 100,
	MAPPING_SIZE = 1 << 24,
	MAX_FILES = 64,
	MAX_DEPTH = 64,
	TICKS_IN_ROUND = 100,
	TICKS_IN_SLICE = 10,
	MAX_TIME_SLICED = 1000,
};

static const uint64_t first_mapping = UINT64_C(1) << 40;

struct shape {
	uint64_t samples, cpus, processes, mappings, addresses, depth;
};

struct sample_id {
	uint64_t pid, time, cpu;
};

static void put(uint32_t type, const void *body, size_t size, const struct sample_id *trailer)
{
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER,
					    (uint16_t)(sizeof header + size +
						       (trailer ? sizeof *trailer : 0)) };
	fwrite(&header, sizeof header, 1, stdout);
	fwrite(body, 1, size, stdout);
	if (trailer)
		fwrite(trailer, sizeof *trailer, 1, stdout);
}

static uint64_t pair(uint64_t low, uint64_t high)
{
	return low | high << 32;
}

static void put_header(const struct shape *shape)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof attr,
		.sample_period = KP_MILLISECOND,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | (shape->depth ? PERF_SAMPLE_CALLCHAIN : 0),
		.sample_id_all = 1,
	};
	fputs("PERFILE2", stdout);
	fwrite(&(uint64_t){ 16 }, sizeof(uint64_t), 1, stdout);
	put(RECORD_ATTR, &attr, sizeof attr, NULL);

	for (uint64_t i = 0; i < shape->mappings; i++) {
		struct {
			uint64_t task, start, size, offset;
			char path[24];
		} map = { pair(PARENT, PARENT), first_mapping + i * MAPPING_SIZE, MAPPING_SIZE, 0,
			  "" };
		snprintf(map.path, sizeof map.path, "/made/up/lib%d.so", (int)(i % MAX_FILES));
		put(PERF_RECORD_MMAP, &map, sizeof map, &(struct sample_id){ map.task, 0, 0 });
	}
}

static void put_task_record(uint32_t type, struct sample_id sample_id)
{
	uint64_t body[] = { pair((uint32_t)sample_id.pid, PARENT),
			    pair((uint32_t)sample_id.pid, PARENT), sample_id.time };
	put(type, body, sizeof body, &sample_id);
}

/* The chance of the nth address is about 1/n. */
static uint64_t draw_address(const struct shape *shape, uint64_t *state)
{
	*state = kp_hash_mix(*state, 1);
	uint64_t rank = (uint64_t)pow((double)shape->addresses, ldexp((double)*state, -64));
	uint64_t offset = kp_hash_mix(kp_hash_mix(0, rank), 0);
	return first_mapping + offset % (shape->mappings * MAPPING_SIZE - 1) + 1;
}

static void put_sample(const struct shape *shape, struct sample_id sample_id, uint64_t *state)
{
	uint64_t words[7 + MAX_DEPTH] = {
		draw_address(shape, state), sample_id.pid,    sample_id.time, sample_id.cpu,
		shape->depth + 2,           PERF_CONTEXT_USER
	};
	words[6] = words[0];
	for (uint64_t i = 0; i < shape->depth; i++)
		words[7 + i] = draw_address(shape, state);
	put(PERF_RECORD_SAMPLE, words, (shape->depth ? 7 + shape->depth : 4) * sizeof *words, NULL);
}

static struct sample_id sample_id_of(const struct shape *shape, uint64_t cpu, uint64_t tick)
{
	uint64_t ticks = shape->samples / shape->cpus + 1;
	uint64_t each = KP_MAX(shape->processes / shape->cpus, UINT64_C(1));
	uint64_t process = shape->processes > MAX_TIME_SLICED ? tick * each / ticks
							      : tick / TICKS_IN_SLICE % each;
	uint64_t pid = PARENT + 1 + process * shape->cpus + cpu;
	return (struct sample_id){ pair(pid, pid), (tick + 1) * KP_MILLISECOND + cpu, cpu };
}

static void put_tick(const struct shape *shape, uint64_t cpu, uint64_t tick, uint64_t *state)
{
	bool time_sliced = shape->processes <= MAX_TIME_SLICED;
	struct sample_id now = sample_id_of(shape, cpu, tick);
	struct sample_id before = sample_id_of(shape, cpu, kp_sub_sat(tick, 1));
	bool is_new =
		!tick || (now.pid > before.pid &&
			  (!time_sliced || tick < shape->processes / shape->cpus * TICKS_IN_SLICE));
	if (is_new && tick && !time_sliced)
		put_task_record(PERF_RECORD_EXIT, (struct sample_id){ before.pid, now.time, cpu });
	if (is_new)
		put_task_record(PERF_RECORD_FORK, now);
	put_sample(shape, now, state);
}

int main(int count, char **words)
{
	uint64_t numbers[sizeof(struct shape) / sizeof(uint64_t)] = { 0 };
	for (size_t i = 0; i < KP_COUNT(numbers) && i + 1 < (size_t)count; i++)
		numbers[i] = strtoull(words[i + 1], NULL, 10);
	struct shape shape;
	memcpy(&shape, numbers, sizeof shape);
	if (!shape.cpus || !shape.mappings || !shape.addresses || shape.depth > MAX_DEPTH) {
		fputs("usage: stream SAMPLES CPUS PROCESSES MAPPINGS ADDRESSES DEPTH\n", stderr);
		return 2;
	}

	/* Like perf, each round writes one CPU after another. */
	put_header(&shape);
	uint64_t state = 0;
	for (uint64_t first = 0; first * shape.cpus < shape.samples; first += TICKS_IN_ROUND) {
		for (uint64_t cpu = 0; cpu < shape.cpus; cpu++) {
			for (uint64_t tick = first; tick < first + TICKS_IN_ROUND &&
						    tick * shape.cpus + cpu < shape.samples;
			     tick++)
				put_tick(&shape, cpu, tick, &state);
		}
		put(RECORD_FINISHED_ROUND, "", 0, NULL);
	}
	return fflush(stdout) || ferror(stdout);
}
