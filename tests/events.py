"""Read TensorBoard's event files back."""

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def read_curves(folder):
    """Each tag's values by step."""
    events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    return {
        tag: {event.step: event.value for event in events.Scalars(tag)}
        for tag in events.Tags()["scalars"]
    }
