# The cases of release-takeover about inputs that the release has answered.
# shellcheck shell=bash disable=SC2154

# The release answers two inputs, fails two, and is killed while they are still in the inbox.
answer_four() {
  echo 2 3 | deliver sub/good.sum
  echo 2 | deliver bad.sum
  squares 3 | deliver a.tetris
  echo bad | deliver bad.tetris
  # Results must be newer than these and the config, by a clock that is coarse.
  sleep .1
  start "$old"
  await has_verdicts "$old" 4
  crash
  same "$(runs) $(digests inbox | wc -l)" "2 4"
  results_before=$(results)
}

# Status 1 is for the inputs that fail.
watch_once() { "$new" watch --once 2>>log || same $? 1; }

nothing_was_done_again() {
  same "$(results)" "$results_before"
  same "$(runs)" 2
}

# retires_four AFTER [MORE]: with a short `linger`, the four leave, with one record each.
retires_four() {
  configure "$1" "$PWD" 100ms "${2:-}"
  take_over
  nothing_was_done_again
  same "$(records | jq -r .input | sort | xargs)" "a.tetris bad.sum bad.tetris sub/good.sum"
  same "$(cd "$failed" && echo *)" "bad.sum bad.tetris"
}

take_results() {
  find outbox -type f -not -path '*/.*' -delete
  results_before=
}

without_attributes() {
  mkdir outbox
  bindfs --xattr-none "$(mktemp -dp "$scratch")" outbox
}

case_lingering_inputs() {
  configure archive "$PWD" 1h
  answer_four
  replace_interpreter
  retires_four archive
  kept_once_in "$archive" "$failed"
  same "$(records | jq -r .moved_to | sort)" "$(find "$archive" "$failed" -type f | sort)"

  # The same bytes under the same name are another job.
  echo 2 3 | deliver sub/good.sum
  squares 3 | deliver a.tetris
  take_over
  holds outbox/sub/good.sum.1.out 5
  answers_squares a.tetris.1 3
  same "$(runs)" 3
}

case_lingering_inputs_under_delete() {
  configure delete "$PWD" 1h
  answer_four
  retires_four delete
  is_empty digests "$archive"
}

case_lingering_inputs_in_json() {
  configure archive "$PWD" 1h 'output.format = "json"'
  answer_four
  retires_four archive 'output.format = "json"'
}

case_lingering_inputs_without_attributes() {
  without_attributes
  configure archive "$PWD" 1h
  answer_four
  retires_four archive
}

case_lingering_inputs_whose_results_were_taken() {
  configure delete "$PWD" 1h
  answer_four
  take_results
  retires_four delete
}

# With no history, only the delivery labels lead to the results.
case_lingering_inputs_with_numbered_results() {
  local numbered='output.existing = "number"'
  mkdir -p outbox/sub
  echo earlier | tee outbox/{sub/good.sum.out,bad.sum.err,a.tetris.out,bad.tetris.err} >/dev/null
  configure archive "$PWD" 1h "$numbered"
  answer_four
  exists outbox/sub/good.sum.1.out outbox/.dropsolve/labels/delivery-*
  rm -r outbox/.dropsolve/history
  retires_four archive "$numbered"
}

# Each has the same inode, size and mtime as before.
overwrite_two() {
  cp -p inbox/sub/good.sum inbox/a.tetris .
  echo 4 5 >inbox/sub/good.sum
  printf '2 9\nAA.......\nAA.......\n' >inbox/a.tetris
  touch -r good.sum inbox/sub/good.sum
  touch -r a.tetris inbox/a.tetris
}

case_lingering_inputs_that_were_overwritten() {
  configure delete "$PWD" 1h
  answer_four
  overwrite_two
  configure delete "$PWD"
  take_over
  holds outbox/sub/good.sum.1.out 9
  answers_squares a.tetris.1 1
}

case_kept_inputs() {
  configure keep "$PWD"
  answer_four
  replace_interpreter
  watch_once
  nothing_was_done_again
  # From now on, only today's label can show that the results hold.
  echo '# A comment.' >>config.toml
  watch_once
  nothing_was_done_again
}

case_kept_inputs_without_attributes() {
  without_attributes
  configure keep "$PWD"
  answer_four
  watch_once
  nothing_was_done_again
  exists outbox/.dropsolve/labels/run-*
  refused exists outbox/.dropsolve/labels/cache-*
}

case_kept_inputs_that_go_to_a_queue() {
  configure keep "$PWD"
  answer_four
  retires_four archive
}

case_kept_inputs_that_were_overwritten() {
  configure keep "$PWD"
  answer_four
  overwrite_two
  replace_interpreter
  watch_once
  holds outbox/sub/good.sum.out 9
}

case_kept_inputs_whose_folder_was_swapped_for_an_older_one() {
  mkdir older
  echo 4 5 >older/good.sum
  configure keep "$PWD"
  answer_four
  mv inbox/sub newer
  mv older inbox/sub
  replace_interpreter
  watch_once
  holds outbox/sub/good.sum.out 9
}

case_kept_inputs_whose_command_has_changed() {
  configure keep "$PWD"
  answer_four
  echo 'echo other' >other.sh
  sed -i s/sum.sh/other.sh/ config.toml
  watch_once
  holds outbox/sub/good.sum.out other
}

case_kept_folder_result_that_someone_added_to() {
  configure keep "$PWD" 1h \
    'problems.tree = { command = ["sh", "tree.sh", "{output}"], output = "folder" }'
  # shellcheck disable=SC2016
  echo 'echo >>runs; mkdir -p "$1/sub"; cat >"$1/sub/copy"' >tree.sh
  # A batch keeps no history, so this one has only its label.
  echo a | deliver a.tree
  "$old" batch >>log 2>&1
  echo b | deliver b.tree
  "$old" watch --once 2>>log
  echo mine >outbox/b.tree.out/note
  watch_once
  same "$(runs)" 2
  holds outbox/b.tree.out/note mine
}

case_results_of_a_batch() {
  configure keep "$PWD"
  mkdir other
  echo 4 5 >other/good.sum
  echo 2 3 | deliver good.sum
  sleep .1
  {
    "$old" batch --out outbox/first inbox
    "$old" batch --out outbox/second inbox
    "$new" batch --resume --config config.toml --out outbox/first inbox
    replace_interpreter
    "$new" batch --resume --config config.toml --out outbox/first inbox
    "$new" batch --resume --config config.toml --out outbox/second other
  } >>log 2>&1
  same "$(runs)" 3
  holds outbox/second/good.sum.out 9
}

claim_a_programs_input() {
  configure archive "$PWD"
  echo 2 3 | deliver a.sum
  kill_release_at renameat2 1 "$archive"
  exists inbox/.dropsolve-claim.a.sum
  results_before=$(results)
}

retires_without_a_run() {
  take_over
  same "$(results)" "$results_before"
  same "$(runs) $(records | jq -r .moved_to)" "1 $archive/a.sum"
  kept_once_in "$archive"
}

case_claim_of_a_programs_input() {
  claim_a_programs_input
  retires_without_a_run
}

case_claim_of_a_programs_input_under_keep() {
  claim_a_programs_input
  configure keep "$PWD"
  retires_without_a_run
}

case_claim_of_a_programs_input_whose_result_was_taken() {
  claim_a_programs_input
  take_results
  retires_without_a_run
}

case_transfer_of_a_programs_input_whose_result_was_taken() {
  configure archive "$far"
  echo 2 3 | deliver a.sum
  kill_release_at unlinkat 1 a.sum
  exists inbox/.dropsolve-transfer-*/a.sum
  take_results
  retires_without_a_run
}
