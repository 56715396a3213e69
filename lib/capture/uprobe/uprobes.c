#include "capture/uprobe/uprobes.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "capture/events/pmu.h"
#include "capture/sys/perf_event_open.h"
#include "capture/uprobe/bpf_program.h"

enum {
	PATH_SIZE = 32,
	PID_SHIFT = 32,
};

struct kp_uprobes {
	struct kp_bpf_settings settings;
	struct kp_probe_backlog *gauges; /* shared with the kernel */
	uint32_t pmu;
	int for_many; /* -1 if the kernel has no such links that work */
	int for_one;  /* -1 until it is needed */
};

KP_DEFINE_CLEANUP(struct kp_uprobes, kp_uprobes_destroy)

static size_t gauges_size(const struct kp_uprobes *uprobes)
{
	return uprobes->settings.cpu_count * sizeof *uprobes->gauges;
}

static void *explain(int errnum, struct kp_error *err)
{
	if (errnum == EPERM || errnum == EACCES) {
		kp_describe(err, 0, "this user may not place probes");
		kp_hint(err,
			geteuid() ? "Run kprof with sudo."
				  : "They need the bpf system call and CAP_SYS_ADMIN: run kprof on "
				    "the host, or in a privileged container.");
	} else {
		kp_describe(err, errnum, "cannot prepare probes");
		if (errnum == EINVAL || errnum == ENOSYS)
			kp_hint(err, "They need Linux 5.15 or later, with CONFIG_BPF_EVENTS.");
	}
	return NULL;
}

/* At first such a link saw only one thread of its process. The fix also made it refuse a negative
 * pid before it looks at the path, which here is of no regular file. */
static bool links_to_many_work(int program)
{
	uint64_t zero = 0;
	return kp_bpf_link_many(program, 0, "/", &zero, &zero, 1) < 0 && errno == EBADF &&
	       kp_bpf_link_many(program, -1, "/", &zero, &zero, 1) < 0 && errno == EINVAL;
}

struct kp_uprobes *kp_uprobes_create(size_t event_count, size_t room, struct kp_error *err)
{
	long pmu = kp_read_sysctl(KP_PMU_DEVICES "/uprobe/type", -1);
	if (pmu < 0) {
		kp_describe(err, 0, "this kernel has no uprobes, or /sys is not mounted");
		kp_hint(err, "They need CONFIG_UPROBE_EVENTS.");
		return NULL;
	}
	KP_AUTO(kp_uprobes_destroy_p) struct kp_uprobes *uprobes = malloc(sizeof *uprobes);
	if (!uprobes)
		return kp_no_memory_null(err);
	/* The brakes wait until a little after the ring has woken kprof. */
	uint32_t cpu_count = (uint32_t)get_nprocs_conf();
	uint32_t eighth = (uint32_t)(room / 8);
	*uprobes = (struct kp_uprobes){ .settings = { -1, -1, cpu_count, 5 * eighth, 6 * eighth },
					.pmu = (uint32_t)pmu,
					.for_many = -1,
					.for_one = -1 };

	struct kp_bpf_settings *settings = &uprobes->settings;
	settings->outlets = kp_bpf_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int),
				       (uint32_t)event_count * cpu_count, 0);
	if (settings->outlets < 0)
		return explain(errno, err);
	settings->gauges = kp_bpf_map(BPF_MAP_TYPE_ARRAY, sizeof(struct kp_probe_backlog),
				      cpu_count, BPF_F_MMAPABLE);
	if (settings->gauges < 0)
		return explain(errno, err);
	void *gauges = mmap(NULL, gauges_size(uprobes), PROT_READ | PROT_WRITE, MAP_SHARED,
			    settings->gauges, 0);
	if (gauges == MAP_FAILED)
		return explain(errno, err);
	uprobes->gauges = gauges;

	uprobes->for_many = kp_bpf_load(settings, true);
	if (uprobes->for_many < 0)
		return explain(errno, err);
	if (!links_to_many_work(uprobes->for_many))
		kp_close(&uprobes->for_many);
	return KP_TAKE(uprobes);
}

void kp_uprobes_destroy(struct kp_uprobes *uprobes)
{
	if (!uprobes)
		return;
	if (uprobes->gauges)
		munmap(uprobes->gauges, gauges_size(uprobes));
	kp_close(&uprobes->for_many);
	kp_close(&uprobes->for_one);
	kp_close(&uprobes->settings.outlets);
	kp_close(&uprobes->settings.gauges);
	free(uprobes);
}

int kp_uprobes_try(struct kp_error *err)
{
	KP_AUTO(kp_uprobes_destroy_p) struct kp_uprobes *uprobes = kp_uprobes_create(1, 0, err);
	return uprobes ? 0 : -1;
}

int kp_uprobes_connect(struct kp_uprobes *uprobes, uint32_t event, uint32_t cpu, int outlet,
		       struct kp_error *err)
{
	const struct kp_bpf_settings *settings = &uprobes->settings;
	errno = ERANGE;
	if (cpu >= settings->cpu_count ||
	    kp_bpf_store(settings->outlets, event * settings->cpu_count + cpu, &outlet))
		return kp_fail(err, errno, "cannot receive probes on CPU %u", cpu);
	return 0;
}

static uint64_t cookie_of(struct kp_probe_tag tag)
{
	return (uint64_t)tag.pid << PID_SHIFT | tag.event << KP_COOKIE_EVENT_SHIFT | tag.point;
}

bool kp_sample_tag(const struct kp_sample *sample, struct kp_probe_tag *tag)
{
	uint64_t cookie;
	if (sample->raw_size < sizeof cookie)
		return false;
	memcpy(&cookie, sample->raw, sizeof cookie);
	*tag = (struct kp_probe_tag){ (uint32_t)(cookie >> PID_SHIFT),
				      (uint8_t)(cookie >> KP_COOKIE_EVENT_SHIFT),
				      (uint32_t)(cookie % KP_MAX_POINTS) };
	return true;
}

static int link_one(struct kp_uprobes *uprobes, pid_t anchor, const char *path,
		    const struct kp_uprobe *probe)
{
	if (uprobes->for_one < 0)
		uprobes->for_one = kp_bpf_load(&uprobes->settings, false);
	struct perf_event_attr attr = { .size = sizeof attr,
					.type = uprobes->pmu,
					.uprobe_path = (uintptr_t)path,
					.probe_offset = probe->offset };
	KP_AUTO_CLOSE int event = uprobes->for_one < 0 ? -1 : kp_perf_open(&attr, anchor, -1);
	return event < 0 ? -1 : kp_bpf_link_one(uprobes->for_one, event, cookie_of(probe->tag));
}

static int link_many(const struct kp_uprobes *uprobes, pid_t pid, const char *path,
		     const struct kp_uprobe *probes, size_t count)
{
	KP_AUTO_FREE uint64_t *offsets = calloc(2 * count, sizeof *offsets);
	if (!offsets)
		return -1;
	uint64_t *cookies = offsets + count;
	for (size_t i = 0; i < count; i++) {
		offsets[i] = probes[i].offset;
		cookies[i] = cookie_of(probes[i].tag);
	}
	return kp_bpf_link_many(uprobes->for_many, pid, path, offsets, cookies, (uint32_t)count);
}

bool kp_uprobes_attach(struct kp_uprobes *uprobes, pid_t pid, pid_t anchor, int file,
		       kp_uprobe_list *list, kp_links *links)
{
	char path[PATH_SIZE];
	snprintf(path, sizeof path, "/proc/self/fd/%d", file);
	if (!kp_vec_reserve(links, list->count))
		return false;

	/* One instruction that the kernel cannot probe fails a whole link, so it is sought out by
	 * halving. */
	size_t count = list->count;
	for (size_t done = 0; done < list->count;) {
		struct kp_uprobe *first = &list->items[done];
		bool many = uprobes->for_many >= 0 && anchor == pid;
		count = many ? count : 1;
		int link = kp_keep_fd_if_spare(many ? link_many(uprobes, anchor, path, first, count)
						    : link_one(uprobes, anchor, path, first));
		if (link < 0 && count > 1) {
			count /= 2;
			continue;
		}
		if (link < 0)
			first->errnum = errno;
		else
			links->items[links->count++] = link;
		done += count;
		count = list->count - done;
	}
	return true;
}

void kp_links_close(kp_links *links)
{
	KP_EACH(link, links)
		close(*link);
	kp_vec_deinit(links);
}

static void *close_and_free(void *links)
{
	kp_links_close(links);
	free(links);
	return NULL;
}

void kp_links_close_async(kp_links *links)
{
	kp_links *moved = links->count ? malloc(sizeof *moved) : NULL;
	pthread_t thread;
	if (moved)
		*moved = *links;
	if (moved && pthread_create(&thread, NULL, close_and_free, moved) == 0) {
		pthread_detach(thread);
		*links = (kp_links){ 0 };
	} else {
		free(moved);
		kp_links_close(links);
	}
}

uint64_t kp_uprobes_backlog(const struct kp_uprobes *uprobes, uint32_t cpu)
{
	return uprobes && cpu < uprobes->settings.cpu_count
		       ? __atomic_load_n(&uprobes->gauges[cpu].waiting, __ATOMIC_ACQUIRE)
		       : 0;
}

void kp_uprobes_ack(struct kp_uprobes *uprobes, uint32_t cpu, uint64_t drained)
{
	if (drained)
		__atomic_sub_fetch(&uprobes->gauges[cpu].waiting, drained, __ATOMIC_RELEASE);
}

uint64_t kp_uprobes_throttled(const struct kp_uprobes *uprobes)
{
	uint64_t time = 0;
	for (uint32_t cpu = 0; cpu < uprobes->settings.cpu_count; cpu++)
		time += __atomic_load_n(&uprobes->gauges[cpu].braked, __ATOMIC_RELAXED);
	return time;
}
