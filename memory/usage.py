"""What a person's collections take up."""

from django.db.models import Sum
from django.db.models.functions import Length

from accounts.models import User
from memory.models import Collection, Document, Run

PASSAGE = 1_400  # Bytes in the database: its vector, text, terms and index entry.
RUN = 10_000_000  # Mostly the weights and the optimiser's state.


def stored_bytes(user: User) -> int:
    documents = Document.objects.filter(collection__owner=user).aggregate(
        passages=Sum("size", default=0), uploads=Sum(Length("upload"), default=0)
    )
    spaces = Collection.objects.filter(owner=user).aggregate(size=Sum(Length("space"), default=0))
    runs = Run.objects.filter(collection__owner=user).count()
    return int(documents["passages"] * PASSAGE + documents["uploads"] + spaces["size"] + runs * RUN)
