// BROKER NAME: reads topic NAME in group NAME and prints each value, until SIGTERM.
const { Kafka, logLevel } = require('kafkajs')

async function main([broker, name]) {
  const logCreator = () => ({ log }) => console.error(log)
  const kafka = new Kafka({ brokers: [broker], logLevel: logLevel.WARN, logCreator })
  const consumer = kafka.consumer({ groupId: name, heartbeatInterval: 200, maxWaitTimeInMs: 200 })
  process.on('SIGTERM', () => consumer.disconnect())
  await consumer.connect()
  await consumer.subscribe({ topic: name, fromBeginning: true })
  await consumer.run({ eachMessage: async ({ message }) => console.log(message.value.toString()) })
}

main(process.argv.slice(2))
