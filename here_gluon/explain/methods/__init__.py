"""Attribution methods: each model family's attention, and leave-one-out for any model."""
