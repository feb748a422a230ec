"""The verdict: compares the folders with what was delivered. The daemon must not be running."""

from collections import Counter, defaultdict

from .deliveries import Delivery, Uploader, digest
from .folders import Folders, entries, files_below, is_hidden, read

FAULTS = ("wrong_results", "missing_results", "lost", "damaged_in_archive", "twice", "litter")


class Audit:
    def __init__(self, folders: Folders, uploader: Uploader) -> None:
        self.folders, self.uploader = folders, uploader
        # Sets, because a later check meets the same fault again.
        self.faults: dict[str, set[str]] = {fault: set() for fault in FAULTS}
        self.uploader_losses = 0

    def check(self, subfolder: str, unflushed: set[Delivery], is_final: bool = False) -> None:
        """`unflushed` may be gone: their disk lost power before the daemon had taken them."""
        kept = self.count_kept(subfolder)
        in_inbox = set(self.uploader.in_inbox)
        by_path = defaultdict(list)
        for delivery in sorted(self.uploader.by_subfolder[subfolder], key=lambda it: it.serial):
            by_path[delivery.path].append(delivery)
            name = f"{delivery.path} (delivery {delivery.serial})"
            if kept[delivery] > 1:
                self.faults["twice"].add(name)
            if kept[delivery] or delivery in in_inbox or not delivery.turn:
                continue
            if delivery in unflushed:
                self.uploader_losses += 1
                self.uploader.upload_again(delivery)
            else:
                self.faults["lost"].add(name)

        results = self.read_results(subfolder)
        for path, deliveries in by_path.items():
            suffixes = {suffix for it in deliveries for suffix in self.uploader.results[it]}
            found = {it: results.pop(path + it) for it in suffixes if path + it in results}
            # A result must be about the newest delivery that left the inbox, or about a later one.
            newest = max((it.turn for it in deliveries if kept[it]), default=0)
            allowed = [it for it in deliveries if it.turn >= newest or not (it.turn or is_final)]
            if found and all(found != self.uploader.results[it] for it in allowed):
                self.faults["wrong_results"].add(f"{path} has {found!r:.200}")
            if newest and not found:
                self.faults["missing_results"].add(path)
        self.faults["wrong_results"].update(f"{path} belongs to no input" for path in results)

    def check_all(self) -> None:
        for subfolder in self.uploader.by_subfolder:
            self.check(subfolder, unflushed=set(), is_final=True)
        self.faults["litter"].update(self.folders.litter())
        self.faults["litter"].update(f"inbox/{path}" for path in files_below(self.folders.inbox))
        for root in (self.folders.archive, self.folders.failed):
            for path in files_below(root):
                subfolder = path[: path.rfind("/") + 1]
                if not is_hidden(path) and subfolder not in self.uploader.by_subfolder:
                    self.faults["litter"].add(f"{root}/{path}")

    def count_kept(self, subfolder: str) -> Counter[Delivery]:
        kept: Counter[Delivery] = Counter()
        for root in (self.folders.archive, self.folders.failed):
            for entry in entries(f"{root}/{subfolder}"):
                if entry.is_dir() or is_hidden(entry.name):
                    continue
                data = read(entry.path)
                delivery = self.uploader.by_digest.get(digest(data))
                if delivery and delivery.subfolder == subfolder:
                    kept[delivery] += 1
                else:
                    self.faults["damaged_in_archive"].add(f"{entry.path} ({len(data)} bytes)")
        return kept

    def read_results(self, subfolder: str) -> dict[str, bytes]:
        paths, folders = [], {}
        for entry in entries(f"{self.folders.outbox}/{subfolder}"):
            if not entry.is_dir():
                paths.append(subfolder + entry.name)
            # The inputs' subfolders have no dot in their names, so this is a result.
            elif "." in entry.name and not is_hidden(entry.name):
                # Listed too, or a folder that lost all its files would pass for an absent one.
                folders[f"{subfolder}{entry.name}/"] = b""
                paths += files_below(entry.path, f"{subfolder}{entry.name}/")
        files = {it: read(f"{self.folders.outbox}/{it}") for it in paths if not is_hidden(it)}
        return files | folders
