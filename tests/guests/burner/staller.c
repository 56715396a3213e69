/* A driver that keeps interrupts off, or makes its callers wait for a lock.
 *
 * Each read of its device stalls in the way that `mode` says: for three times `stretch_us` in a
 * function named long_*, and then for `stretch_us` in a function named short_*. With `irq_us` set,
 * it also stalls for that long in a hard interrupt, for half of the time.
 */
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

enum {
	MODE_LOCKED,    /* the unlock is an ordinary call */
	MODE_TAIL_CALL, /* the unlock is a tail call, so the function has no frame */
	MODE_INLINE,    /* the function enables interrupts itself */
	MODE_SLEEPY,    /* as MODE_LOCKED, and then it sleeps for as long again */
	MODE_CONTENDED, /* interrupts stay on, and readers wait for each other */
};

static int mode;
module_param(mode, int, 0644);
static int stretch_us = 2000;
module_param(stretch_us, int, 0644);
static int irq_us;
module_param(irq_us, int, 0644);

static DEFINE_SPINLOCK(lock);
static struct hrtimer interrupt;

static __always_inline void stall(int microseconds)
{
	for (u64 end = ktime_get_ns() + microseconds * NSEC_PER_USEC; ktime_get_ns() < end;) {
		for (unsigned long left = 2000, value = 3; left; left--)
			asm volatile("imul %0, %0" : "+r"(value));
	}
}

#define STALLERS(name, factor)                                 \
	static __attribute__((noipa)) void name##_locked(void) \
	{                                                      \
		unsigned long flags;                           \
		spin_lock_irqsave(&lock, flags);               \
		stall(factor *stretch_us);                     \
		spin_unlock_irqrestore(&lock, flags);          \
		barrier();                                     \
	}                                                      \
	static __attribute__((noipa)) void name##_tail(void)   \
	{                                                      \
		unsigned long flags;                           \
		spin_lock_irqsave(&lock, flags);               \
		stall(factor *stretch_us);                     \
		spin_unlock_irqrestore(&lock, flags);          \
	}                                                      \
	static __attribute__((noipa)) void name##_inline(void) \
	{                                                      \
		unsigned long flags;                           \
		local_irq_save(flags);                         \
		stall(factor *stretch_us);                     \
		local_irq_restore(flags);                      \
		asm volatile("nop; jmp 1f; 1: nop");           \
	}

STALLERS(long, 3)
STALLERS(short, 1)

static __attribute__((noipa)) void wants_the_lock(void)
{
	spin_lock(&lock);
	stall(stretch_us);
	spin_unlock(&lock);
	barrier();
}

static ssize_t staller_read(struct file *file, char __user *buffer, size_t size, loff_t *offset)
{
	switch (mode) {
	case MODE_LOCKED:
	case MODE_SLEEPY:
		long_locked();
		short_locked();
		if (mode == MODE_SLEEPY)
			usleep_range(4 * stretch_us, 4 * stretch_us);
		break;
	case MODE_TAIL_CALL:
		long_tail();
		short_tail();
		break;
	case MODE_INLINE:
		long_inline();
		short_inline();
		break;
	case MODE_CONTENDED:
		wants_the_lock();
		break;
	}
	return size;
}

static enum hrtimer_restart stall_in_interrupt(struct hrtimer *timer)
{
	int microseconds = irq_us;
	stall(microseconds);
	hrtimer_set_expires(timer, ktime_add_us(ktime_get(), microseconds ?: 100 * USEC_PER_MSEC));
	return HRTIMER_RESTART;
}

static const struct file_operations operations = { .owner = THIS_MODULE, .read = staller_read };
static struct miscdevice device = { MISC_DYNAMIC_MINOR, KBUILD_MODNAME, &operations };

static int __init staller_init(void)
{
	int status = misc_register(&device);
	if (status)
		return status;
	hrtimer_init(&interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	interrupt.function = stall_in_interrupt;
	hrtimer_start(&interrupt, ms_to_ktime(1), HRTIMER_MODE_REL);
	return 0;
}

static void __exit staller_exit(void)
{
	hrtimer_cancel(&interrupt);
	misc_deregister(&device);
}

module_init(staller_init);
module_exit(staller_exit);
MODULE_DESCRIPTION("Keeps interrupts off, for the tests of kprof");
MODULE_LICENSE("GPL");
