# Sourced by a list of cases. The script fails at its end if a `check` has.
failures=0
trap '[ $? = 0 ] && [ $failures = 0 ] || { echo "${0##*/}: $failures FAILED"; exit 1; }' EXIT

# check NAME COMMAND...: runs a case, and shows its output if it fails. With ONLY, a case runs only
# if its name matches that regular expression.
check() {
    local name=$1 started=$SECONDS output
    shift
    [[ $name =~ ${ONLY:-} ]] || return 0
    if output=$("$@" 2>&1); then
        echo "ok      $name ($((SECONDS - started)) s)"
    else
        echo "FAILED  $name ($((SECONDS - started)) s)"
        sed 's/^/        /' <<< "$output"
        failures=$((failures + 1))
    fi
}

# says COUNT PATTERN COMMAND...: COMMAND succeeds, and its output has COUNT matches. Ranks that
# write at once may share a line.
says() {
    local count=$1 pattern=$2 output status=0
    shift 2
    output=$("$@" 2>&1) || status=$?
    echo "$output"
    echo "status $status; there must be $count of: $pattern"
    [ $status = 0 ] && [ "$(grep -oE "$pattern" <<< "$output" | wc -l)" = "$count" ]
}

# fails COMMAND...
fails() {
    ! "$@"
}
