"""The checks, each of which can run on every kind of share."""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

from .lab import FOLDERS, Lab, assert_same, contents, files_in, sample
from .servers import PATIENCE, USER

ARCHIVE = 'input.after = "archive"'


def each_folder_can_lie_on_the_share(lab: Lab) -> None:
    sites = [lab.site(folder, [folder], ARCHIVE) for folder in FOLDERS]
    sites.append(lab.site("all", FOLDERS, ARCHIVE))
    for site in sites:
        site.start()
        site.upload_each_kind(range(1, 5))
    for site in sites:
        site.until_drained()
        # The same names again, so that results and kept inputs get numbers.
        for serial, name in enumerate(["1.tetris", "2.stream", "sub/3.folder", "4.fingers"], 5):
            site.upload(name, serial, 10_000)
    for site in sites:
        site.audit()
        site.assert_no_environment_error()
        site.stop()


def a_mirror_replaces_results_and_remembers_runs(lab: Lab) -> None:
    site = lab.site("all", FOLDERS, 'input.after = "keep"')
    site.start()
    # The files keep their sizes, so a client's cache could pass for them.
    for serial in (1, 2, 3):
        site.answers.clear()
        for name in ("a.fingers", "b.stream", "c.folder"):
            site.upload(name, serial)
        site.until("the results are right", lambda: contents(site.path("outbox")) == site.answers)
    site.until_well()
    site.stop()
    assert site.run("watch", "--once")[0] == 0
    assert site.run("batch", "--resume")[0] == 0
    assert len(site.runs()) == 6 and not site.litter()
    site.assert_no_environment_error()


def an_input_that_is_replaced_during_its_run_gets_the_new_answer(lab: Lab) -> None:
    program = "echo >> runs; until [ -e go ]; do sleep 0.2; done; cat"
    site = lab.site("all", FOLDERS, f'input.after = "keep"\n[problems.slow]\ncommand = ["sh", "-c", "{program}"]')
    site.start()
    site.put("a.slow", b"old")
    site.until("the program runs", site.runs)
    site.put("a.slow", b"new")
    # Once this one is answered, the daemon has listed the folder again.
    site.upload("b.fingers", 1)
    site.until("a later input is answered", lambda: files_in(site.path("outbox")))
    (site.home / "go").touch()
    site.until("the results are right", lambda: contents(site.path("outbox")) == site.answers + Counter([b"new"]))


def an_upload_in_place_is_answered_whole_and_not_deleted(lab: Lab) -> None:
    site = lab.site("all", FOLDERS, 'input.after = "delete"')
    config = site.home / "config.toml"
    config.write_text(config.read_text().replace('linger = "1s"', 'linger = "1h"'))
    site.start()
    data, path = site.expect("a.stream", 1, 20_000), site.path("inbox", site.other) / "a.stream"
    with path.open("wb", buffering=0) as file:
        file.write(data[:100_000])
        # Nothing tells the daemon of this writer, so the stall earns it an early result.
        site.until("the first part is answered", lambda: files_in(site.path("outbox")))
        file.write(data[100_000:])
    site.until("that result is replaced", lambda: contents(site.path("outbox")) == site.answers)
    config.write_text(config.read_text().replace('linger = "1h"', 'linger = "1s"'))
    site.stop()
    site.start()
    site.audit(repeats=2)


def markers_go_with_their_files_and_retry_brings_both_back(lab: Lab) -> None:
    site = lab.site("all", FOLDERS, f'{ARCHIVE}\ninput.marker = "{{name}}.done"')
    site.start()
    site.upload("a.tetris", 1)
    (site.path("inbox", site.other) / "a.tetris.done").write_text("checksum")
    for results in (1, 2):
        site.until("it has failed", lambda: len(files_in(site.path("outbox"))) == results)
        site.until_drained()
        assert_same("the failed folder", contents(site.path("failed")), site.inputs + Counter([b"checksum"]))
        assert results == 2 or site.run("retry")[0] == 0
    site.assert_no_environment_error()


def folders_and_companions_are_answered_and_kept_whole(lab: Lab) -> None:
    """With its inbox on the share a set is moved to the archive, and otherwise copied."""
    config = f"""{ARCHIVE}
[problems.work]
input = "folder"
paths = ["work/*"]
marker = "_SUCCESS"
command = ["sh", "-c", "cat $0/sub/*", "{{input}}"]
[problems.shp]
input = "file"
with = ["{{stem}}.dbf"]
command = ["sh", "-c", "cd $(dirname $0); cat input.dbf input.shp", "{{input}}"]"""
    sites = [lab.site("all", FOLDERS, config), lab.site("rest", FOLDERS[1:], config)]
    for site in sites:
        site.start()
    for turn, number in enumerate(["", ".1"]):
        parts = {name: f"{name} {turn}\n".encode() for name in ("work/a/sub/1", "work/a/sub/2", "a.dbf", "a.shp")}
        # An NFS client that fills the same name again soon would write into the folder that was moved.
        upload = "work/.a" if turn else "work/a"
        for site in sites:
            for name, data in (parts | {"work/a/_SUCCESS": b""}).items():
                site.put(name.replace("work/a", upload), data)
            if turn:
                inbox = site.path("inbox", site.other)
                (inbox / upload).rename(inbox / "work/a")
        one, two, dbf, shp = parts.values()
        for site in sites:
            site.answers.update([one + two, dbf + shp])
            site.until_drained()
            site.audit_results()
            for name, data in parts.items():
                kept = name.replace("a/", f"a{number}/").replace("a.d", f"a{number}.d").replace("a.s", f"a{number}.s")
                assert (site.path("archive") / kept).read_bytes() == data
    for site in sites:
        site.until("no hidden file is left", lambda: not site.litter())
        site.assert_no_environment_error()


def another_client_can_pause_and_submit(lab: Lab) -> None:
    site = lab.site("daemon", FOLDERS, ARCHIVE)
    remote = lab.site("remote", FOLDERS, ARCHIVE, client=1, place="daemon")
    site.start()
    site.until_well()
    assert remote.run("pause", "--wait")[0] == 0
    for serial, name in enumerate(["a.fingers", "b.fingers"], 1):
        (remote.home / name).write_bytes(site.expect(name, serial))
    assert remote.run("submit", "a.fingers")[0] == 0
    assert site.status()["paused"] and not files_in(site.path("outbox"))
    assert remote.run("resume")[0] == 0
    status, result = remote.run("submit", "--wait", "b.fingers")
    assert status == 0 and Path(result.decode().strip()).read_bytes() == sample("fingers", 2)[1]
    site.audit()


def a_private_input_gets_a_private_result_or_none(lab: Lab) -> None:
    site = lab.site("rest", FOLDERS[1:], ARCHIVE)
    secret = site.path("inbox") / "secret.stream"
    secret.write_bytes(site.expect(secret.name, 1))
    secret.chmod(0o600)
    os.chown(secret, USER, USER)
    site.start()
    if lab.share.has_modes:
        site.audit()
        assert all(path.stat().st_mode & 0o077 == 0 for path in files_in(site.path("outbox")) + files_in(site.path("archive")))
    else:
        site.until("the status tells of it", lambda: "the input is private" in str(site.status().get("faults")))
        assert not files_in(site.path("outbox")) and not files_in(site.path("archive"))


def retention_knows_what_it_put_on_the_share(lab: Lab) -> None:
    """With its inbox on the share an input is moved there, and otherwise copied."""
    kept = FOLDERS[1:]
    config = "\n".join([ARCHIVE, *(f'retention.{folder} = "3s"' for folder in kept)])
    sites = [lab.site("all", FOLDERS, config), lab.site("rest", kept, config)]
    for site in sites:
        (site.path("archive", site.other) / "foreign").write_bytes(b"foreign")
        site.upload_each_kind(range(1, 5))
        site.start()
    for site in sites:
        site.until_drained()
        site.until("only the foreign file is left", lambda: list(contents(*map(site.path, kept))) == [b"foreign"])
        site.assert_no_environment_error()


def the_locks_hold_for_other_clients(lab: Lab) -> None:
    site = lab.site("first", FOLDERS, ARCHIVE)
    on_outbox = lab.site("on-outbox", ["outbox"], "", client=1, place="first")
    on_inbox = lab.site("on-inbox", ["inbox"], ARCHIVE, client=1, place="first")

    def assert_locked() -> None:
        site.until_well()
        for rival, command, refusal in (
            (on_outbox, "watch", "another daemon is already running on the outbox"),
            (on_outbox, "batch", "a daemon is running on the outbox"),
            (on_inbox, "watch", "another daemon is already running on the inbox"),
        ):
            (rival.home / "log").write_text("")
            assert rival.run(command)[0] == 2 and refusal in rival.log(), refusal

    site.start()
    assert_locked()
    site.daemon.send_signal(signal.SIGSTOP)
    site.until("the status is stale", lambda: site.status().get("stale"))
    lab.share.forget_locks()
    site.until("the lock is lost", lambda: site.status().get("running") is False)
    site.daemon.send_signal(signal.SIGCONT)
    site.upload("a.fingers", 1)
    site.audit()
    assert_locked()
    site.stop()
    assert site.status()["running"] is False


def work_goes_on_after_the_server_restarts(lab: Lab) -> None:
    sites = [lab.site("all", FOLDERS, ARCHIVE), lab.site("rest", FOLDERS[1:], ARCHIVE)]
    for site in sites:
        site.upload_each_kind(range(1, 25), 3000)
    for site in sites:
        site.start()
    for results in (2, 12):
        sites[0].until("work is under way", lambda: len(files_in(sites[0].path("outbox"))) >= results)
        lab.share.stop()
        time.sleep(3)
        lab.share.start()
    for site in sites:
        site.until_drained()
        site.until_well()
        # A hidden file that could not be removed while the server was away is swept at the next start.
        site.stop()
        site.start()
        # A run that cannot read its input is cut short.
        site.audit(repeats=4 if "inbox" in site.shared else 0)


def a_full_share_loses_nothing(lab: Lab) -> None:
    sites = [lab.site(folder, [folder], ARCHIVE) for folder in FOLDERS[:3]]
    inbox, outbox, archive = sites
    for site in sites:
        site.start()
        site.upload("first.fingers", 1)
    for site in sites:
        site.audit()
    inbox.daemon.send_signal(signal.SIGSTOP)
    inbox.upload_each_kind(range(2, 6), 20_000)
    # A large file finds room for its first part.
    with lab.share.full(room=100_000):
        for site in (outbox, archive):
            site.upload_each_kind(range(2, 6), 20_000)
            site.until("the status tells of it", lambda: "free some space" in str(site.status().get("faults")))
        with lab.share.full():
            # It is large, since a failed write may give a little room back.
            outbox.upload("last.stream", 6, 20_000)
            outbox.until("the status is still written", lambda: "last.stream" in str(outbox.status().get("waiting")))
        # This daemon goes last, since it makes room by moving its inputs off the share.
        inbox.daemon.send_signal(signal.SIGCONT)
        inbox.until_drained()
        for site in sites:
            assert not contents(site.path("archive")) - site.inputs
            assert all(path.suffix == ".err" or path.read_bytes() in site.answers for path in files_in(site.path("outbox")))
    for site in sites:
        site.audit()


def a_batch_publishes_nothing_that_a_full_share_has_cut(lab: Lab) -> None:
    site = lab.site("batch", ["outbox"], "output.sync = false")
    for serial, name in enumerate(["a.stream", "b.folder"]):
        site.upload(name, serial, 100_000)
    with lab.share.full(room=500_000):
        assert site.run("batch")[0] == 2 and not files_in(site.path("outbox"))
    assert site.run("batch")[0] == 0
    site.audit_results()


def two_daemons_share_an_archive(lab: Lab) -> None:
    """With its inbox on the share an input is moved there, and otherwise copied."""
    for shared in (["archive"], ["inbox", "archive"]):
        place = "-".join(shared)
        sites = [lab.site(f"{place}-{client}", shared, ARCHIVE, client) for client in (0, 1)]
        archive = sites[0].path("archive")
        config = sites[1].home / "config.toml"
        config.write_text(config.read_text().replace(f"{place}-1/archive", f"{place}-0/archive"))
        for serial in range(40):
            sites[serial % 2].upload(f"{serial // 2}.fingers", serial + 1)
        with lab.share.slow():
            for site in sites:
                site.start()
            for site in sites:
                site.until_drained()
        assert_same("the archive", contents(archive), sites[0].inputs + sites[1].inputs)
        for site in sites:
            site.stop()


def two_shards_write_into_one_folder(lab: Lab) -> None:
    """Each pair of inputs wants one name, so one of the two gets it, and the other a conflict."""
    config = '[problems.copy]\ncommand = ["cat"]\nextensions = ["x", "y"]\nresult = "{stem}.txt"'
    sites = [lab.site(f"shard-{client}", ["inbox", "outbox"], config, client, "tree") for client in (0, 1)]
    site, pairs = sites[0], 12
    for serial in range(2 * pairs):
        site.upload(f"{serial // 2}.{'xy'[serial % 2]}", serial)
    for serial in range(100, 108):
        site.upload(f"sub/{serial}.folder", serial)
    with lab.share.slow():
        shards = [it.spawn("batch", "--shard", f"{index}/2") for index, it in enumerate(sites, 1)]
        assert {shard.wait(PATIENCE) for shard in shards} <= {0, 1}
    outbox = site.path("outbox")
    for pair in range(pairs):
        (loser,) = outbox.glob(f"{pair}.?.err")
        winner = 2 * pair + (loser.name == f"{pair}.x.err")
        assert (outbox / f"{pair}.txt").read_bytes() == sample("copy", winner)[1]
    assert len(contents(outbox / "sub")) == len(sites[0].runs() + sites[1].runs()) == 8
    assert not site.litter()


def check_knows_what_batch_wrote(lab: Lab) -> None:
    site = lab.site("tests", ["inbox"], "")
    tests = site.path("inbox", site.own)
    (tests / "1.in").write_text("1\n")
    assert site.run("batch", tests, "--out", tests, "--naming", "ans", "--", "cat")[0] == 0
    status, summary = site.run("check", tests, "--", "cat")
    assert status == 1 and b"1 missing" in summary, summary


def kills_lose_and_double_nothing(lab: Lab) -> None:
    site, kills, chance = lab.site("all", FOLDERS, ARCHIVE), 10, random.Random(1)
    for kill in range(kills):
        site.upload_each_kind(range(4 * kill + 1, 4 * kill + 5), 3000)
        # Every other kill comes just after a result has appeared, and the rest just after a kept input.
        watched = site.path("archive" if kill % 2 else "outbox")
        before, deadline = len(files_in(watched)), time.monotonic() + PATIENCE
        site.start()
        while len(files_in(watched)) <= before and site.daemon.poll() is None:
            assert time.monotonic() < deadline, "the daemon does not get on"
            time.sleep(chance.uniform(0, 0.02))
        site.daemon.kill()
        assert site.daemon.wait() == -signal.SIGKILL
    site.start()
    site.audit(repeats=2 * kills)


CHECKS = (
    each_folder_can_lie_on_the_share,
    a_mirror_replaces_results_and_remembers_runs,
    an_input_that_is_replaced_during_its_run_gets_the_new_answer,
    an_upload_in_place_is_answered_whole_and_not_deleted,
    markers_go_with_their_files_and_retry_brings_both_back,
    folders_and_companions_are_answered_and_kept_whole,
    another_client_can_pause_and_submit,
    a_private_input_gets_a_private_result_or_none,
    retention_knows_what_it_put_on_the_share,
    a_full_share_loses_nothing,
    a_batch_publishes_nothing_that_a_full_share_has_cut,
    two_daemons_share_an_archive,
    two_shards_write_into_one_folder,
    check_knows_what_batch_wrote,
    kills_lose_and_double_nothing,
    the_locks_hold_for_other_clients,
    work_goes_on_after_the_server_restarts,
)
# Those that depend on attributes, links or exact times.
CHECKS_ON_FAT = (
    a_mirror_replaces_results_and_remembers_runs,
    an_upload_in_place_is_answered_whole_and_not_deleted,
    two_daemons_share_an_archive,
    two_shards_write_into_one_folder,
    check_knows_what_batch_wrote,
    kills_lose_and_double_nothing,
)
