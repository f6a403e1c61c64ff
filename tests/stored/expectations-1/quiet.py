from lanes.kinds import Finding, Suite


class Quiet(Suite):
    needs_oracle = False

    def check(self, case, binary):
        return Finding("diverged", "it printed something") if binary.stdout.size else None
