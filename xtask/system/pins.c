// SPDX-License-Identifier: MIT
/*
 * A GPIO chip of eight lines for the system tests. A command that is written to /proc/pins acts on it:
 *
 *   toggle LINE COUNT MICROSECONDS   changes an input so often, with that pause after each edge
 *   blip LINE                        a pulse that is over before its interrupt is handled
 *   unplug, plug                     takes the chip away, and brings it back
 *   clear                            empties the journal
 *
 * Reading the file gives the journal, as lines of WHAT LINE LEVEL BEFORE AFTER, with Unix times in nanoseconds.
 * WHAT is "edge" for an input, "drive" for each change of an output, "float" where one becomes an input, and "free".
 */

#include <linux/delay.h>
#include <linux/gpio/driver.h>
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/property.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#define LINES 8
#define ENTRIES 8192

static const char *const names[LINES] = { "GPIO17", "GPIO27", "A", "B", "GPIO22", "GPIO23", "NC", "NC" };
/* With `names` in the chip itself, Linux 6.1 crashes when one is plugged in after another was taken away in use. */
static const struct property_entry properties[] = { PROPERTY_ENTRY_STRING_ARRAY("gpio-line-names", names), {} };
static struct fwnode_handle *node;
static struct { bool level, is_output; unsigned int trigger; } lines[LINES];
static struct entry { const char *what; int line, level; u64 before, after; } journal[ENTRIES];
static atomic_t entries;
static struct gpio_chip chip;
static int first_irq;

/* This line has no interrupt. */
static int muted = -1;
module_param(muted, int, 0644);

static void note(const char *what, int line, u64 before)
{
	int index = atomic_inc_return(&entries) - 1;

	if (index < ENTRIES)
		journal[index] = (struct entry){ what, line, lines[line].level, before, ktime_get_real_ns() };
}

static int get_level(struct gpio_chip *gc, unsigned int line)
{
	return lines[line].level;
}

static int drive(struct gpio_chip *gc, unsigned int line, int level)
{
	bool is_new = !lines[line].is_output || lines[line].level != !!level;

	lines[line].is_output = true;
	lines[line].level = level;
	if (is_new)
		note("drive", line, ktime_get_real_ns());
	return 0;
}

static void set_level(struct gpio_chip *gc, unsigned int line, int level)
{
	drive(gc, line, level);
}

static int make_input(struct gpio_chip *gc, unsigned int line)
{
	if (lines[line].is_output)
		note("float", line, ktime_get_real_ns());
	lines[line].is_output = false;
	return 0;
}

static int get_direction(struct gpio_chip *gc, unsigned int line)
{
	return lines[line].is_output ? GPIO_LINE_DIRECTION_OUT : GPIO_LINE_DIRECTION_IN;
}

/* As many drivers do, it makes an input of a line that is released. */
static void release(struct gpio_chip *gc, unsigned int line)
{
	note("free", line, ktime_get_real_ns());
	lines[line].is_output = false;
}

/* It has resistors, and leaves debouncing and open drains to the kernel. */
static int configure(struct gpio_chip *gc, unsigned int line, unsigned long config)
{
	enum pin_config_param what = pinconf_to_config_param(config);

	if (what != PIN_CONFIG_BIAS_PULL_UP && what != PIN_CONFIG_BIAS_PULL_DOWN)
		return -ENOTSUPP;
	if (!lines[line].is_output)
		lines[line].level = what == PIN_CONFIG_BIAS_PULL_UP;
	return 0;
}

static int to_irq(struct gpio_chip *gc, unsigned int line)
{
	return line == muted ? -ENXIO : first_irq + line;
}

static int set_trigger(struct irq_data *data, unsigned int type)
{
	lines[data->irq - first_irq].trigger = type;
	return 0;
}

static void ignore(struct irq_data *data)
{
}

static struct irq_chip interrupts = { .name = "pins", .irq_mask = ignore, .irq_unmask = ignore, .irq_set_type = set_trigger };

static int plug(void)
{
	chip = (struct gpio_chip){
		.label = "test-pins", .owner = THIS_MODULE, .base = -1, .ngpio = LINES, .fwnode = node,
		.get = get_level, .set = set_level, .direction_input = make_input, .direction_output = drive,
		.get_direction = get_direction, .free = release, .set_config = configure, .to_irq = to_irq,
	};
	return gpiochip_add_data(&chip, NULL);
}

/* It returns when the kernel has handled the edge, so none is lost however slow the machine is. */
static void interrupt(int line, unsigned int edges)
{
	u64 before = ktime_get_real_ns();

	if (lines[line].trigger & edges)
		generic_handle_irq_safe(first_irq + line);
	note("edge", line, before);
	synchronize_irq(first_irq + line);
}

static ssize_t obey(struct file *file, const char __user *text, size_t length, loff_t *position)
{
	unsigned int line, count, pause;
	char command[64] = "";

	if (length >= sizeof(command) || copy_from_user(command, text, length))
		return -EINVAL;
	if (sscanf(command, "toggle %u %u %u", &line, &count, &pause) == 3 && line < LINES) {
		while (count--) {
			lines[line].level ^= 1;
			interrupt(line, lines[line].level ? IRQ_TYPE_EDGE_RISING : IRQ_TYPE_EDGE_FALLING);
			if (pause)
				usleep_range(pause, pause + 1);
		}
	} else if (sscanf(command, "blip %u", &line) == 1 && line < LINES) {
		interrupt(line, IRQ_TYPE_EDGE_BOTH);
	} else if (sysfs_streq(command, "unplug")) {
		gpiochip_remove(&chip);
		for (line = 0; line < LINES; line++)
			lines[line].is_output = false;
	} else if (sysfs_streq(command, "plug")) {
		return plug() ?: length;
	} else if (sysfs_streq(command, "clear")) {
		atomic_set(&entries, 0);
	} else {
		return -EINVAL;
	}
	return length;
}

static int show(struct seq_file *file, void *unused)
{
	struct entry *entry, *end = journal + min(atomic_read(&entries), ENTRIES);

	for (entry = journal; entry < end; entry++)
		seq_printf(file, "%s %d %d %llu %llu\n", entry->what, entry->line, entry->level, entry->before, entry->after);
	return 0;
}

static int open_journal(struct inode *inode, struct file *file)
{
	return single_open_size(file, show, NULL, 64 * ENTRIES);
}

static const struct proc_ops operations = {
	.proc_open = open_journal, .proc_read = seq_read, .proc_write = obey, .proc_release = single_release,
};

static int __init begin(void)
{
	int line;

	node = fwnode_create_software_node(properties, NULL);
	if (IS_ERR(node))
		return PTR_ERR(node);
	first_irq = irq_alloc_descs(-1, 0, LINES, NUMA_NO_NODE);
	if (first_irq < 0)
		return first_irq;
	for (line = 0; line < LINES; line++) {
		irq_set_chip_and_handler(first_irq + line, &interrupts, handle_simple_irq);
		irq_modify_status(first_irq + line, IRQ_NOREQUEST | IRQ_NOAUTOEN, IRQ_NOPROBE);
	}
	return proc_create("pins", 0644, NULL, &operations) ? plug() : -ENOMEM;
}

module_init(begin);
MODULE_DESCRIPTION("A GPIO chip for tests");
MODULE_LICENSE("Dual MIT/GPL");
