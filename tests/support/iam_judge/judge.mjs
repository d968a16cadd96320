// Reads roles with their requests. For each request, writes the parts of the policy that allow it.
import { json } from 'node:stream/consumers'
import { runSimulation } from '@cloud-copilot/iam-simulate'

async function judge({ account, policy }, { action, resource, context }) {
  const reply = await runSimulation(
    {
      identityPolicies: [{ name: 'role', policy }],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      request: {
        principal: `arn:aws:sts::${account}:assumed-role/role/function`,
        action,
        resource: { accountId: account, resource },
        contextVariables: context,
      },
    },
    { simulationMode: 'Strict' },
  )
  if (reply.resultType !== 'single') {
    throw new Error(`${action} on ${resource}: ${JSON.stringify(reply.errors ?? reply.resultType)}`)
  }
  if (reply.overallResult !== 'Allowed') return []
  const matching = (parts) => [parts].flat().filter((part) => part.matches)
  return reply.result.analysis.identityAnalysis.allowStatements.flatMap(({ statement, explain }) =>
    matching(explain.actions).flatMap(({ action }) =>
      matching(explain.resources).map(({ resource }) => [statement.index() - 1, action, resource]),
    ),
  )
}

const verdicts = []
for (const role of await json(process.stdin)) {
  verdicts.push([])
  for (const request of role.requests) verdicts.at(-1).push(await judge(role, request))
}
process.stdout.write(JSON.stringify(verdicts))
