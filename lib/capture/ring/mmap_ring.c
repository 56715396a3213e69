#include "capture/ring/mmap_ring.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/macros.h"
#include "capture/sys/perf_event_open.h"

static size_t mapped_size(size_t data_size)
{
	return (size_t)sysconf(_SC_PAGESIZE) + data_size;
}

/* A user has kernel.perf_event_mlock_kb for each CPU, and beyond that their own limit. */
static void suggest_limit(size_t size, struct kp_error *err)
{
	size_t kibibytes = mapped_size(size) / 1024;
	kp_hint(err,
		"End this user's other profilers, or raise the limit with:\n"
		"  ulimit -l %zu\n"
		"Or raise it for every user with:\n"
		"  sudo sysctl kernel.perf_event_mlock_kb=%zu",
		kibibytes * (size_t)sysconf(_SC_NPROCESSORS_ONLN),
		kibibytes + (size_t)kp_read_sysctl("/proc/sys/kernel/perf_event_mlock_kb", 0));
}

int kp_ring_init(struct kp_ring *ring, uint32_t cpu, size_t size, struct kp_error *err)
{
	struct perf_event_attr attr = kp_perf_dummy();
	KP_AUTO_CLOSE int fd = kp_perf_open(&attr, 0, (int)cpu);
	if (fd < 0)
		return kp_fail(err, errno, "cannot open a sample buffer for CPU %u", cpu);

	void *page = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED) {
		kp_describe(err, errno, "cannot lock %zu KiB for the samples of CPU %u",
			    size / 1024, cpu);
		suggest_limit(size, err);
		return -1;
	}
	*ring = (struct kp_ring){ kp_take_fd(&fd), page, size };
	return 0;
}

void kp_ring_deinit(struct kp_ring *ring)
{
	if (!ring->page)
		return;
	munmap(ring->page, mapped_size(ring->size));
	close(ring->fd);
	*ring = (struct kp_ring){ 0 };
}

size_t kp_ring_used(const struct kp_ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - ring->page->data_tail;
}

long kp_ring_drain(struct kp_ring *ring, const struct kp_decoder *decoder,
		   struct kp_ordered_events *queue)
{
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail;
	const char *data = (const char *)ring->page + ring->page->data_offset;

	for (uint64_t at = tail, size; at != head; at += size) {
		size_t from = at & (ring->size - 1);
		struct perf_event_header header;
		memcpy(&header, data + from, sizeof header);
		size = KP_MIN(header.size ?: head - at, head - at);
		size_t before_wrap = KP_MIN(size, ring->size - from);
		if (before_wrap == size
			    ? !kp_ordered_events_append_record(queue, decoder, data + from, size)
			    : !kp_ordered_events_append(queue, data + from, before_wrap) ||
				      !kp_ordered_events_append(queue, data, size - before_wrap))
			return -1;
	}
	__atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
	return (long)(head - tail);
}
