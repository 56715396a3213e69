/* stream SAMPLES CPUS PROCESSES MAPPINGS ADDRESSES DEPTH: writes a made-up perf.data.
 *
 * Each CPU runs one process at a time and is sampled every millisecond. The processes are forked
 * from one that has all the mappings, and end when their share of the samples is taken; if there
 * are few, they take turns instead. As in real code, a few of the addresses get most of the hits. A
 * sample has DEPTH callers, drawn in the same way.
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
	MOST_FILES = 64,
	MOST_DEPTH = 64,
	TICKS_IN_ROUND = 100,
	TICKS_IN_TURN = 10,
	MOST_TAKING_TURNS = 1000,
};

static const uint64_t first_mapping = UINT64_C(1) << 40;

struct shape {
	uint64_t samples, cpus, processes, mappings, addresses, depth;
};

struct moment {
	uint64_t pid, time, cpu;
};

static void put(uint32_t type, const void *body, size_t size, const struct moment *trailer)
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
		snprintf(map.path, sizeof map.path, "/made/up/lib%d.so", (int)(i % MOST_FILES));
		put(PERF_RECORD_MMAP, &map, sizeof map, &(struct moment){ map.task, 0, 0 });
	}
}

static void put_life(uint32_t type, struct moment moment)
{
	uint64_t body[] = { pair((uint32_t)moment.pid, PARENT), pair((uint32_t)moment.pid, PARENT),
			    moment.time };
	put(type, body, sizeof body, &moment);
}

/* The chance of the nth address is about 1/n. */
static uint64_t draw_address(const struct shape *shape, uint64_t *state)
{
	*state = kp_hash_mix(*state, 1);
	uint64_t rank = (uint64_t)pow((double)shape->addresses, ldexp((double)*state, -64));
	uint64_t place = kp_hash_mix(kp_hash_mix(0, rank), 0);
	return first_mapping + place % (shape->mappings * MAPPING_SIZE - 1) + 1;
}

static void put_sample(const struct shape *shape, struct moment moment, uint64_t *state)
{
	uint64_t words[7 + MOST_DEPTH] = {
		draw_address(shape, state), moment.pid,       moment.time, moment.cpu,
		shape->depth + 2,           PERF_CONTEXT_USER
	};
	words[6] = words[0];
	for (uint64_t i = 0; i < shape->depth; i++)
		words[7 + i] = draw_address(shape, state);
	put(PERF_RECORD_SAMPLE, words, (shape->depth ? 7 + shape->depth : 4) * sizeof *words, NULL);
}

static struct moment moment_of(const struct shape *shape, uint64_t cpu, uint64_t tick)
{
	uint64_t ticks = shape->samples / shape->cpus + 1;
	uint64_t each = KP_MAX(shape->processes / shape->cpus, UINT64_C(1));
	uint64_t turn = shape->processes > MOST_TAKING_TURNS ? tick * each / ticks
							     : tick / TICKS_IN_TURN % each;
	uint64_t pid = PARENT + 1 + turn * shape->cpus + cpu;
	return (struct moment){ pair(pid, pid), (tick + 1) * KP_MILLISECOND + cpu, cpu };
}

static void put_tick(const struct shape *shape, uint64_t cpu, uint64_t tick, uint64_t *state)
{
	bool take_turns = shape->processes <= MOST_TAKING_TURNS;
	struct moment now = moment_of(shape, cpu, tick);
	struct moment before = moment_of(shape, cpu, kp_sub_sat(tick, 1));
	bool is_new =
		!tick || (now.pid > before.pid &&
			  (!take_turns || tick < shape->processes / shape->cpus * TICKS_IN_TURN));
	if (is_new && tick && !take_turns)
		put_life(PERF_RECORD_EXIT, (struct moment){ before.pid, now.time, cpu });
	if (is_new)
		put_life(PERF_RECORD_FORK, now);
	put_sample(shape, now, state);
}

int main(int count, char **words)
{
	uint64_t numbers[sizeof(struct shape) / sizeof(uint64_t)] = { 0 };
	for (size_t i = 0; i < KP_COUNT(numbers) && i + 1 < (size_t)count; i++)
		numbers[i] = strtoull(words[i + 1], NULL, 10);
	struct shape shape;
	memcpy(&shape, numbers, sizeof shape);
	if (!shape.cpus || !shape.mappings || !shape.addresses || shape.depth > MOST_DEPTH) {
		fputs("usage: stream SAMPLES CPUS PROCESSES MAPPINGS ADDRESSES DEPTH\n", stderr);
		return 2;
	}

	/* Like perf, it writes out one CPU after another. */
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
