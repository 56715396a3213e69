/* subsystems.c - the table of subsystems. The longest matching prefix decides. */
#include "space/kernel/subsystems.h"

#include "base/text.h"

const struct kp_subsystem kp_subsystems[] = {
	/* Helpers that would otherwise be taken for the service around them, or for a driver. */
	{ "slab", KP_ROLE_HELPER, "mm/slub mm/slab mm/util mm/usercopy mm/maccess",
	  "kmem_cache kmalloc kfree slab kvmalloc kmemdup" },
	{ "clock", KP_ROLE_HELPER,
	  "kernel/time/timekeeping kernel/time/time.c drivers/clocksource/ drivers/char/hpet",
	  "ktime_get timekeeping jiffies hpet" },
	{ "library", KP_ROLE_HELPER, "drivers/base/ drivers/firmware/ fs/libfs fs/seq_file",
	  "kernel sys system port ctrl serial processor spurious module namespace keyboard xz_dec "
	  "nmi_backtrace firmware_class seq simple raw_spin raw_read raw_write memcpy memset "
	  "memmove ioread iowrite ioread8 iowrite8 ioport pci_iomap pci_iounmap xa xas radix_tree "
	  "idr kobject bitmap sbitmap ip6_string ip6_addr_string ip6_compressed_string ec "
	  "kvm_arch_para" },

	{ "sched", KP_ROLE_SERVICE, "kernel/sched/",
	  "sched schedule wake_up try_to_wake_up pick_next_task pick_task enqueue_task "
	  "dequeue_task select_task_rq task_tick update_curr finish_task_switch cpuacct psi "
	  "autogroup dl cpupri cpudl prio_changed switched sugov account cond_resched "
	  "preempt_schedule io_schedule wait_for_completion" },
	{ "timers", KP_ROLE_SERVICE, "kernel/time/",
	  "hrtimer timer tick clockevents clocksource posix_timer posix_cpu posix_clock alarm "
	  "alarmtimer mod_timer run_timer tmigr" },
	{ "rcu", KP_ROLE_SERVICE, "kernel/rcu/", "rcu srcu call_rcu synchronize_rcu" },
	{ "irq", KP_ROLE_SERVICE, "kernel/irq/ kernel/softirq", "irq msi_domain handle_irq" },
	{ "workqueue", KP_ROLE_SERVICE, "kernel/workqueue",
	  "workqueue wq worker pwq queue_work flush_work" },
	{ "signals", KP_ROLE_SERVICE, "kernel/signal",
	  "signal send_sig send_signal force_sig kill_pid rt_sigaction rt_sigprocmask "
	  "copy_siginfo get_signal dequeue_signal" },
	{ "process", KP_ROLE_SERVICE, "kernel/fork kernel/exit fs/exec.c",
	  "copy_process kernel_clone fork vfork clone clone3 mmput mm_release dup_mm dup_mmap "
	  "unshare do_exit exit_group release_task waitid wait4 do_wait execve execveat bprm "
	  "begin_new_exec setup_arg_pages" },
	{ "printk", KP_ROLE_SERVICE, "kernel/printk/", "printk vprintk console devkmsg prb" },
	{ "cgroup", KP_ROLE_SERVICE, "kernel/cgroup/", "cgroup cgroup1 css cpuset" },
	{ "mm", KP_ROLE_SERVICE, "mm/ arch/x86/mm/ arch/arm64/mm/",
	  "folio filemap page pages vma vm mmap munmap mremap mprotect madvise mlock anon_vma "
	  "unmap handle_mm_fault do_user_addr_fault alloc_pages free_pages free_unref zone lru "
	  "shrink swap swapfile compaction compact isolate migrate hugetlb khugepaged ksm "
	  "memcg mem_cgroup vmalloc vmap pcpu oom mempolicy mpol mempool wb bdi truncate pmd pte "
	  "memblock vmstat damon secretmem memory_hotplug zap follow get_user_pages "
	  "set_memory flush_tlb tlb switch_mm" },
	{ "vfs", KP_ROLE_SERVICE, "fs/ fs/notify/",
	  "vfs d dentry inode path filename lookup file fget fput fd mnt mount umount iput "
	  "do_sys_open ksys_read ksys_write splice poll select fcntl getdents statfs xattr "
	  "writeback locks posix_acl mpage buffer fs_context fsnotify inotify fanotify "
	  "link_path_walk walk_component getname generic_permission make_vfsuid from_vfsuid nd "
	  "eventfd timerfd userfaultfd filp openat openat2 creat chmod fchmod fchmodat chown "
	  "fchown lchown fchownat faccessat newstat newlstat newfstat newfstatat statx readlink "
	  "readlinkat getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr "
	  "llistxattr flistxattr removexattr lremovexattr fremovexattr complete_walk "
	  "terminate_walk try_to_unlazy legitimize choose_mountpoint" },
	{ "iomap", KP_ROLE_SERVICE, "fs/iomap/", "iomap" },
	{ "crypto", KP_ROLE_SERVICE, "crypto/", "crypto shash ahash skcipher aead cryptomgr" },
	{ "random", KP_ROLE_SERVICE, "drivers/char/random",
	  "random urandom crng get_random getrandom" },
	{ "security", KP_ROLE_SERVICE, "security/", "security cap ima evm" },
	{ "dma", KP_ROLE_SERVICE, "kernel/dma/", "dma_direct dma_map dma_unmap dma_sync swiotlb" },
	{ "iommu", KP_ROLE_SERVICE, "drivers/iommu/", "iommu intel_iommu amd_iommu dmar iova" },
	{ "pci", KP_ROLE_SERVICE, "drivers/pci/", "pci pcie pciehp shpchp aer dpc acpiphp" },
	{ "virtio", KP_ROLE_SERVICE, "drivers/virtio/", "virtio virtio_pci virtqueue vring vp" },
	{ "bpf", KP_ROLE_SERVICE,
	  "kernel/bpf/ net/core/filter kernel/trace/bpf_trace arch/x86/net/ arch/arm64/net/",
	  "bpf btf htab array_map cgroup_bpf" },
	{ "xen", KP_ROLE_SERVICE, "drivers/xen/ arch/x86/xen/", "xen xenbus gnttab evtchn" },
	{ "net", KP_ROLE_SERVICE, "net/core/skbuff net/core/datagram net/core/sock net/socket",
	  "skb pskb sock sk" },

	{ "net", KP_ROLE_DRIVER, "net/core/ net/ethernet/",
	  "netdev netif napi dev_queue net_rx neigh rtnl dst gro eth netpoll page_pool" },
	{ "tcp", KP_ROLE_DRIVER, "net/ipv4/tcp net/ipv6/tcp", "tcp tcp4 tcp6 tcp_cubic cubictcp" },
	{ "udp", KP_ROLE_DRIVER, "net/ipv4/udp net/ipv6/udp", "udp udp4 udp6 udpv6 udplite" },
	{ "ipv4", KP_ROLE_DRIVER, "net/ipv4/", "ip ipv4 inet icmp arp igmp fib ipmr" },
	{ "ipv6", KP_ROLE_DRIVER, "net/ipv6/",
	  "ip6 ipv6 inet6 icmpv6 ndisc addrconf fib6 rt6 mld ip6mr seg6 rawv6" },
	{ "netfilter", KP_ROLE_DRIVER, "net/netfilter/ net/ipv4/netfilter net/ipv6/netfilter",
	  "nf nft nfnetlink xt ipt ip6t ip_set ctnetlink" },
	{ "qdisc", KP_ROLE_DRIVER, "net/sched/", "qdisc tc tcf pfifo" },
	{ "unix", KP_ROLE_DRIVER, "net/unix/", "unix" },
	{ "netlink", KP_ROLE_DRIVER, "net/netlink/", "netlink genl" },
	{ "packet", KP_ROLE_DRIVER, "net/packet/", "packet tpacket" },
	{ "xfrm", KP_ROLE_DRIVER, "net/xfrm/", "xfrm" },
	{ "mptcp", KP_ROLE_DRIVER, "net/mptcp/", "mptcp subflow" },
	{ "block", KP_ROLE_DRIVER, "block/",
	  "blk bio blkdev bdev blkcg blkg submit_bio elv disk bfq" },
	{ "tmpfs", KP_ROLE_DRIVER, "mm/shmem", "shmem" },
	{ "zswap", KP_ROLE_DRIVER, "mm/zswap", "zswap" },
	{ "quota", KP_ROLE_DRIVER, "fs/quota/", "dquot quota" },
	{ "loopback", KP_ROLE_DRIVER, "drivers/net/loopback", "loopback" },
	{ "pipe", KP_ROLE_DRIVER, "fs/pipe", "pipe anon_pipe fifo_open" },
	{ "epoll", KP_ROLE_DRIVER, "fs/eventpoll", "ep epoll do_epoll eventpoll" },
	{ "aio", KP_ROLE_DRIVER, "fs/aio", "aio" },
	{ "proc", KP_ROLE_DRIVER, "fs/proc/", "proc smaps pagemap" },
	{ "kernfs", KP_ROLE_DRIVER, "fs/kernfs/ fs/sysfs/", "kernfs sysfs" },
	{ "jbd2", KP_ROLE_DRIVER, "fs/jbd2/", "jbd2" },
	{ "overlay", KP_ROLE_DRIVER, "fs/overlayfs/", "ovl" },
	{ "io_uring", KP_ROLE_DRIVER, "io_uring/", "io" },
	{ "futex", KP_ROLE_DRIVER, "kernel/futex", "futex do_futex" },
	{ "audit", KP_ROLE_DRIVER, "kernel/audit", "audit" },
	{ "seccomp", KP_ROLE_DRIVER, "kernel/seccomp", "seccomp" },
	{ "perf", KP_ROLE_DRIVER, "kernel/events/ arch/x86/events/",
	  "perf x86_pmu intel_pmu amd_pmu amd_uncore" },
	{ "tracing", KP_ROLE_DRIVER, "kernel/trace/", "tracing ftrace ring_buffer" },
	{ "selinux", KP_ROLE_DRIVER, "security/selinux/", "selinux avc sel" },
	{ "apparmor", KP_ROLE_DRIVER, "security/apparmor/", "apparmor aa" },
	{ "tomoyo", KP_ROLE_DRIVER, "security/tomoyo/", "tomoyo" },
	{ "kvm", KP_ROLE_DRIVER, "virt/kvm/ arch/x86/kvm/ arch/arm64/kvm/",
	  "kvm_vcpu kvm_mmu kvm_arch kvm_vm kvm_apic kvm_lapic kvm_emulate kvm_hv kvm_pmu kvm_tdp "
	  "x86_emulate vcpu vmx svm" },
	{ "acpi", KP_ROLE_DRIVER, "drivers/acpi/", "acpi" },
	{ "tty", KP_ROLE_DRIVER, "drivers/tty/", "tty n_tty pty uart vt con kbd sysrq" },
	{ "serial8250", KP_ROLE_DRIVER, "drivers/tty/serial/8250/", "serial8250" },
	{ "scsi", KP_ROLE_DRIVER, "drivers/scsi/scsi drivers/scsi/sd drivers/scsi/hosts", "scsi" },
	{ "ata", KP_ROLE_DRIVER, "drivers/ata/", "ata sata ahci" },
	{ "nvme", KP_ROLE_DRIVER, "drivers/nvme/", "nvme" },
	{ "dm", KP_ROLE_DRIVER, "drivers/md/dm", "dm" },
	{ "usb", KP_ROLE_DRIVER, "drivers/usb/", "usb xhci ehci" },
	{ "cpufreq", KP_ROLE_DRIVER, "drivers/cpufreq/", "cpufreq intel_pstate amd_pstate" },
	{ "thermal", KP_ROLE_DRIVER, "drivers/thermal/", "thermal" },
	{ "fb", KP_ROLE_DRIVER, "drivers/video/fbdev/core/", "fb fbcon" },
	{ "virtio_blk", KP_ROLE_DRIVER, "drivers/block/virtio_blk", "virtblk virtio_queue" },
	{ "virtio_net", KP_ROLE_DRIVER, "drivers/net/virtio_net", "virtnet" },
	{ 0 },
};

const struct kp_subsystem *kp_subsystem_of_module(const char *module)
{
	for (const struct kp_subsystem *row = kp_subsystems; row->name; row++) {
		if (strcmp(row->name, module) == 0 || kp_has_word(row->prefixes, module))
			return row;
	}
	return NULL;
}
